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

bool IsEquality(const ExprPtr& condition) {
  const Range& range = condition->range;
  return condition->op == Op::kRange && !IsNull(range.low) && range.low == range.high;
}

// Null if the indexes are of no help with these row groups.
std::shared_ptr<const IndexSearch> SearchIndexes(const ScanSpec& spec,
                                                 const ScanConditions& conditions,
                                                 const ScanFile& file, std::span<const int> groups,
                                                 ScanCounters* counters) {
  if (groups.empty() || file.index == nullptr || file.index->value_indexes().empty())
    return nullptr;
  uint64_t rows = 0;
  for (const int group : groups) rows += file.reader->num_rows(group);
  auto search = std::make_shared<IndexSearch>(spec, conditions, file, rows, counters);
  return search->empty() ? nullptr : search;
}

// Removes the row groups that cannot match, and returns what the indexes found, if anything.
std::shared_ptr<const IndexSearch> NarrowRowGroups(const ScanSpec& spec,
                                                   const ScanConditions& conditions,
                                                   const ScanFile& file, std::vector<int>* groups,
                                                   ScanCounters* counters) {
  RowGroupJudge judge(spec, conditions, file, &counters->reads);
  const auto fails = [&](int group) { return !judge.MayMatch(group); };
  // Single values are looked up however few rows are open. So one open row group is reason enough,
  // and the others need judging only if the search leaves them.
  const bool searches_first = std::ranges::all_of(conditions.all, IsEquality);
  if (searches_first) {
    groups->erase(groups->begin(), std::ranges::find_if_not(*groups, fails));
  } else {
    std::erase_if(*groups, fails);
  }
  auto search = SearchIndexes(spec, conditions, file, *groups, counters);
  std::erase_if(*groups, [&](int group) {
    return (search != nullptr && search->RulesOut(group)) || (searches_first && fails(group));
  });
  return search;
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
  const parquet::FileReader& reader = *file->reader;
  std::vector<uint64_t> first_rows(reader.num_row_groups() + 1);
  std::vector<int> groups;
  groups.reserve(reader.num_row_groups());
  for (int group = 0; group < reader.num_row_groups(); ++group) {
    const uint32_t rows = reader.num_rows(group);
    first_rows[group + 1] = first_rows[group] + rows;
    if (rows > 0) groups.push_back(group);
  }
  const auto search = conditions.all.empty()
                          ? nullptr
                          : NarrowRowGroups(spec, conditions, *file, &groups, counters);
  counters->blocklets_skipped += reader.num_row_groups() - groups.size();

  std::vector<BlockletRef> slices;
  for (const int group : groups) {
    const uint32_t rows = reader.num_rows(group);
    for (uint32_t begin = 0; begin < rows; begin += kMaxSliceRows) {
      slices.push_back({file, nullptr, group, first_rows[group], begin,
                        std::min(rows, begin + kMaxSliceRows), search});
    }
  }
  return slices;
}

}  // namespace carbonlake::exec
