// Splits a column into what Parquet stores for each of its leaves: levels, and values without
// NULLs.
#pragma once

#include <span>
#include <vector>

#include "core/base/vector.h"

namespace carbonlake::parquet {

// The contents of one data page. May borrow from the vector that it was made from.
struct LeafPage {
  uint32_t num_levels = 0;
  uint32_t num_values = 0;
  const void* first_value = nullptr;
  const uint8_t* definitions = nullptr;  // Null if all are at their maximum.
  const uint8_t* repetitions = nullptr;  // Null outside lists and maps.

  std::vector<char> own_values;
  std::vector<uint8_t> own_definitions;
  std::vector<uint8_t> own_repetitions;

  template <typename T>
  std::span<const T> values() const {
    return {static_cast<const T*>(first_value), num_values};
  }
};

// Fills a default page for each leaf of `field`, from a flat vector. Throws kInvalidArgument for a
// NULL where the schema allows none.
void Shred(const Field& field, const Vector& column, std::span<LeafPage> pages);

}  // namespace carbonlake::parquet
