// Narrows a blocklet to the rows that its bloom filters, page bounds and page keys leave open.
#pragma once

#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/conditions.h"

namespace carbonlake::exec {

std::vector<RowRange> PrunePages(const ScanSpec& spec, const ScanConditions& conditions,
                                 Blocklet& blocklet);

}  // namespace carbonlake::exec
