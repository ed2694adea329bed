// Narrows a blocklet to the rows that its bounds, keys and indexes leave open.
#pragma once

#include <cstdint>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/conditions.h"

namespace carbonlake::exec {

// Whether the indexes leave so few rows that pruning pages would only take time.
bool IndexSettles(const BlockletRef& ref);

// If indexes chose among the rows, `chosen` gets a bit for each of the row group's; otherwise it is
// emptied. A blocklet that has a FetchPlan is not searched again.
std::vector<RowRange> FindOpenRows(const ScanSpec& spec, const ScanConditions& conditions,
                                   Blocklet& blocklet, std::vector<uint64_t>* chosen);

}  // namespace carbonlake::exec
