// Narrows a file to the blocklets that their sort keys, bounds and the indexes leave open.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/conditions.h"

namespace carbonlake::exec {

// In the file's order. Counts the others as skipped.
std::vector<BlockletRef> PruneBlocklets(const ScanSpec& spec, const ScanConditions& conditions,
                                        const std::shared_ptr<const ScanFile>& file,
                                        ScanCounters* counters);

}  // namespace carbonlake::exec
