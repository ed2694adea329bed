// The form in which a row waits in a streaming table's tail. After a byte for the format, which is
// 1, come for each of the host's columns:
//
//   a varint, 0 for NULL and otherwise one more than the value's size
//   the value: a string's bytes, or a number's, little-endian, without those that extend its sign
//
// A double is stored as its bits. Columns that a row lacks at its end are NULL.
#pragma once

#include <span>
#include <string_view>

#include "core/base/cell.h"
#include "core/base/types.h"

namespace carbonlake {

// Borrows its arrays.
struct StoredRowFormat {
  std::span<const int> fields;  // For each column, its field or -1.
  std::span<const Kind> kinds;  // For each field.

  size_t MaxSize(const Cell* row) const;

  // Returns the number of bytes written.
  size_t Encode(const Cell* row, char* out) const;

  // Sets a value for each field; a NULL's is zero. Strings point into `stored`. Throws kCorrupt,
  // or kUnsupported for another format.
  void Decode(std::string_view stored, Cell* row) const;
};

}  // namespace carbonlake
