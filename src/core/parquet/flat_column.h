#pragma once

#include <memory>

#include "core/parquet/file.h"

namespace carbonlake::parquet {

// A scalar column outside any list or map. `column` has a converter.
std::unique_ptr<FileColumn> MakeFlatColumn(std::shared_ptr<const LeafColumn> column);

// The data pages that a chunk's metadata admits to; at least 1.
uint32_t CountPages(const ColumnChunk& chunk);

}  // namespace carbonlake::parquet
