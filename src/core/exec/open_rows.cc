#include "core/exec/open_rows.h"

#include "core/exec/fetch_plan.h"
#include "core/exec/index_search.h"
#include "core/exec/page_pruning.h"

namespace carbonlake::exec {

bool IndexSettles(const BlockletRef& ref) {
  return ref.search != nullptr && ref.search->Settles(ref.row_group);
}

std::vector<RowRange> FindOpenRows(const ScanSpec& spec, const ScanConditions& conditions,
                                   Blocklet& blocklet, std::vector<uint64_t>* chosen) {
  const BlockletRef& ref = blocklet.ref();
  if (ref.plan != nullptr) {
    *chosen = ref.plan->words;
    chosen->resize(ref.plan->num_words);
    for (const uint32_t row : ref.plan->chosen) (*chosen)[row / 64] |= uint64_t{1} << (row % 64);
    return ref.plan->ranges;
  }
  std::vector<RowRange> ranges = IndexSettles(ref) ? std::vector<RowRange>{{ref.begin, ref.end}}
                                                   : PrunePages(spec, conditions, blocklet);
  if (ref.search == nullptr || ranges.empty() ||
      !ref.search->Choose(ref.row_group, ref.file->reader->num_rows(ref.row_group), ranges, chosen,
                          &blocklet.counters().reads)) {
    chosen->clear();
  }
  return ranges;
}

}  // namespace carbonlake::exec
