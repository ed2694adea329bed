// Reads as much from a file's statistics as can be trusted. Both take a column outside any list.
#pragma once

#include <vector>

#include "core/parquet/file.h"

namespace carbonlake::parquet {

Bounds BoundsOfChunk(const LeafColumn& column, int row_group);

// `first_rows` ends with the row count. Empty if the index describes other pages than those.
std::vector<PageBounds> BoundsOfPages(const LeafColumn& column, const ColumnIndex& index,
                                      const std::vector<uint32_t>& first_rows);

}  // namespace carbonlake::parquet
