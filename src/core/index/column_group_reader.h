// Opens the column groups of a file.
#pragma once

#include <memory>
#include <vector>

#include "core/index/column_group.h"
#include "core/index/container.h"

namespace carbonlake {

// `container` outlives the result. Throws kCorrupt if the groups' description is damaged.
std::vector<std::unique_ptr<const ColumnGroup>> OpenColumnGroups(const IndexContainer& container,
                                                                 parquet::ReadCounters* counters);

}  // namespace carbonlake
