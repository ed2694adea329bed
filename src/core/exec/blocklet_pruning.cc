#include "core/exec/blocklet_pruning.h"

#include <algorithm>

#include "core/exec/index_search.h"
#include "core/exec/key_search.h"

namespace carbonlake::exec {
namespace {

// Larger row groups are shared among threads.
constexpr uint32_t kMaxSliceRows = 64 * kBatchRows;

// Judges one file's row groups by their sort keys and bounds.
class RowGroupJudge {
 public:
  RowGroupJudge(const ScanSpec& spec, const ScanConditions& conditions, const ScanFile& file,
                parquet::ReadCounters* counters)
      : conditions_(conditions),
        file_(file),
        window_(0, file.reader->num_row_groups()),
        bounds_(conditions.columns.size()),
        intervals_(spec.columns.size()) {
    const CarbonIndex* index = file.index.get();
    if (index == nullptr || window_.second == 0) return;
    SortKeySearch keys(spec, conditions, index->sort_columns(), index->sort_types());
    const bool bisects = keys.bounds_prefix() && index->sorted_across_blocklets();
    // One section has the keys of all blocklets, so this reads or rules out all.
    if ((!bisects && !keys.reads_later_part()) || index->BlockletKeys(0, counters) == nullptr)
      return;
    keys_ = std::move(keys);
    if (!bisects) return;
    window_ = keys_.Window(window_.second, [&](size_t group) -> const KeyRange& {
      return *index->BlockletKeys(static_cast<int>(group));
    });
  }

  bool MayMatch(int row_group) {
    const auto position = static_cast<size_t>(row_group);
    if (position < window_.first || position >= window_.second) return false;
    for (size_t i = 0; i < bounds_.size(); ++i) {
      const int column = conditions_.columns[i];
      intervals_[column] = Interval(bounds_[i] = file_.ChunkBounds(column, row_group));
    }
    return MayAllHold(conditions_.all, intervals_) &&
           (!keys_.reads_later_part() ||
            keys_.MayMatch(*file_.index->BlockletKeys(row_group), intervals_));
  }

 private:
  const ScanConditions& conditions_;
  const ScanFile& file_;
  SortKeySearch keys_;
  std::pair<size_t, size_t> window_;
  std::vector<Bounds> bounds_;
  std::vector<Interval> intervals_;
};

std::vector<BlockletRef> ListRowGroups(const std::shared_ptr<const ScanFile>& file) {
  std::vector<BlockletRef> groups;
  uint64_t base = 0;
  for (int group = 0; group < file->reader->num_row_groups(); ++group) {
    const uint32_t rows = file->reader->num_rows(group);
    if (rows > 0) groups.push_back({file, nullptr, group, base, 0, rows});
    base += rows;
  }
  return groups;
}

// Null if the indexes are of no help with these row groups.
std::shared_ptr<const IndexSearch> SearchIndexes(const ScanSpec& spec,
                                                 const ScanConditions& conditions,
                                                 const std::vector<BlockletRef>& groups,
                                                 ScanCounters* counters) {
  if (groups.empty() || conditions.all.empty()) return nullptr;
  const std::shared_ptr<const CarbonIndex>& index = groups[0].file->index;
  if (index == nullptr || index->value_indexes().empty()) return nullptr;
  uint64_t rows = 0;
  for (const BlockletRef& group : groups) rows += group.end;
  auto search = std::make_shared<IndexSearch>(spec, conditions, *groups[0].file, rows, counters);
  return search->empty() ? nullptr : search;
}

uint64_t CountPages(const ScanSpec& spec, const ScanFile& file) {
  uint64_t pages = 0;
  for (size_t column = 0; column < spec.columns.size(); ++column) {
    const auto& stored = file.column(static_cast<int>(column)).stored;
    for (int group = 0; stored != nullptr && group < file.reader->num_row_groups(); ++group) {
      pages += stored->PageCount(group);
    }
  }
  return pages;
}

}  // namespace

std::vector<BlockletRef> PruneBlocklets(const ScanSpec& spec, const ScanConditions& conditions,
                                        const std::shared_ptr<const ScanFile>& file,
                                        ScanCounters* counters) {
  if (spec.count_pages) counters->pages_total += CountPages(spec, *file);
  std::vector<BlockletRef> groups = ListRowGroups(file);
  if (!conditions.all.empty()) {
    RowGroupJudge judge(spec, conditions, *file, &counters->reads);
    std::erase_if(groups, [&](const BlockletRef& ref) { return !judge.MayMatch(ref.row_group); });
  }
  const auto search = SearchIndexes(spec, conditions, groups, counters);
  if (search != nullptr) {
    std::erase_if(groups, [&](const BlockletRef& ref) { return search->RulesOut(ref.row_group); });
  }
  counters->blocklets_skipped += file->reader->num_row_groups() - groups.size();

  std::vector<BlockletRef> slices;
  for (const BlockletRef& group : groups) {
    for (uint32_t begin = group.begin; begin < group.end; begin += kMaxSliceRows) {
      slices.push_back({file, nullptr, group.row_group, group.base_row, begin,
                        std::min(group.end, begin + kMaxSliceRows), search});
    }
  }
  return slices;
}

}  // namespace carbonlake::exec
