// Opens the value indexes of a file.
#pragma once

#include <memory>
#include <vector>

#include "core/index/container.h"
#include "core/index/value_index.h"

namespace carbonlake {

// `container` outlives the result. Throws kCorrupt if the indexes' description is damaged.
std::vector<std::unique_ptr<const ValueIndex>> OpenValueIndexes(const IndexContainer& container,
                                                                parquet::ReadCounters* counters);

}  // namespace carbonlake
