// Finds the distinct values of a column chunk.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/parquet/write/shredder.h"

namespace carbonlake::parquet {

// Entries ascend, which makes them compress well and lets codes stand in for values when bounds
// are taken. Doubles are told apart by their bits. Strings are borrowed from the pages.
template <typename T>
struct WrittenDictionary {
  std::vector<T> entries;
  Buffer codes;  // A uint32_t for each value of each page in turn.
};

// Filters and grouping work once for each entry, so such a dictionary is worth some space.
inline bool IsRepetitive(size_t num_entries, size_t num_values) {
  return num_entries * 4 <= num_values;
}

// Nothing if the values repeat too little, or the entries would be too large. The pages hold
// `num_values` values, and at least one.
template <typename T>
std::optional<WrittenDictionary<T>> BuildDictionary(std::span<const LeafPage> pages,
                                                    size_t num_values);

}  // namespace carbonlake::parquet
