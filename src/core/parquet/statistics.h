// Reads as much from a file's statistics as can be trusted. Both take a column outside any list.
#pragma once

#include <vector>

#include "core/parquet/file.h"

namespace carbonlake::parquet {

// Whether a chunk or page for which the file records `null_count` is sure to have no NULL.
bool RulesOutNulls(const LeafColumn& column, int64_t null_count);

Bounds BoundsOfChunk(const LeafColumn& column, int row_group);
ChunkSummary SummarizeChunk(const LeafColumn& column, int row_group);

// `first_rows` ends with the row count. Empty if the index describes other pages than those.
std::vector<PageBounds> BoundsOfPages(const LeafColumn& column, const ColumnIndex& index,
                                      const std::vector<uint32_t>& first_rows);

}  // namespace carbonlake::parquet
