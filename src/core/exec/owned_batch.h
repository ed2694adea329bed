// Rows that have left their blocklet: kept for a join's table, for a file, or for later.
#pragma once

#include <string>
#include <vector>

#include "core/exec/evaluator.h"

namespace carbonlake::exec {

// At most kBatchRows rows, which borrow nothing.
struct OwnedBatch {
  uint32_t size = 0;
  std::vector<Vector> columns;

  // Adds a column. It stays coded only if its dictionary has at most `max_entries`.
  void Add(const Vector& values, uint32_t max_entries = 0);

  // Drops all rows but those at these ascending positions.
  void Keep(const uint32_t* positions, uint32_t count);

  // Dictionaries aside.
  size_t memory_bytes() const;
};

// Makes a vector that has no NULL say so.
void DropValidityIfFull(Vector& column);

// Copies the columns with these numbers.
OwnedBatch Capture(Columns& from, const Selection& rows, const std::vector<int>& numbers,
                   uint32_t max_entries = 0);

// Offers a batch's columns under the numbers that they were captured by. Both outlive it.
std::unique_ptr<Columns> ReadBatch(const OwnedBatch& batch, const std::vector<int>& numbers);

// Rows as bytes, for this process only: each is its values in turn, written by these.
inline void EncodeNull(std::string* out) { out->push_back(0); }

template <typename T>
void EncodeValue(const T& value, std::string* out) {
  out->push_back(1);
  if constexpr (KindOf<T>() == Kind::kBytes) {
    const size_t size = value.size();
    out->append(reinterpret_cast<const char*>(&size), sizeof(size)).append(value);
  } else {
    out->append(reinterpret_cast<const char*>(&value), sizeof(value));
  }
}

void EncodeRow(const OwnedBatch& batch, uint32_t row, std::string* out);
OwnedBatch DecodeRows(std::string_view bytes, uint32_t count, const std::vector<Kind>& kinds);

}  // namespace carbonlake::exec
