// Narrows a blocklet to the rows that its bloom filters, page bounds and page keys leave open.
#pragma once

#include <vector>

#include "core/exec/blocklet.h"

namespace carbonlake::exec {

struct RowRange {
  uint32_t begin;
  uint32_t end;
  uint64_t proven;  // A bit for each of the first 64 conjuncts that every row is known to pass.
};

// `conjuncts` are those of `spec.filter`.
std::vector<RowRange> PrunePages(const ScanSpec& spec, const std::vector<ExprPtr>& conjuncts,
                                 Blocklet& blocklet);

}  // namespace carbonlake::exec
