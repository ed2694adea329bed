// A batch of flat vectors as bytes, for temporary files and pre-aggregates.
//
// The rows and the columns, as two uint32. Then for each column a byte for its kind, a byte that
// says whether it has NULLs, if so a validity byte for each row, and its values. Strings are a
// uint32 length for each row, and then their bytes. All is little-endian.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/vector.h"

namespace carbonlake::exec {

// Appends to `out`. Every column has `rows` rows, from 1 to kBatchRows.
void EncodeBatch(std::span<const Vector> columns, uint32_t rows, std::string* out);

// Takes a batch from the front of `bytes`, and returns its rows. `columns` then borrows nothing.
// Throws kCorrupt unless there is a batch of that many columns.
uint32_t DecodeBatch(std::string_view* bytes, std::span<Vector> columns);

}  // namespace carbonlake::exec
