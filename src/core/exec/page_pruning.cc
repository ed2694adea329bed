#include "core/exec/page_pruning.h"

#include <algorithm>

#include "core/exec/key_search.h"

namespace carbonlake::exec {
namespace {

// With more values than this, a false positive is likely.
constexpr size_t kMaxBloomProbes = 64;

bool BloomRejects(const Expr& conjunct, const BlockletRef& ref, parquet::ReadCounters* counters) {
  const bool lookup = conjunct.op == Op::kRange || conjunct.op == Op::kIn;
  if (!lookup || conjunct.args[0]->op != Op::kColumn) return false;
  const auto& stored = ref.file->column(conjunct.column).stored;
  if (stored == nullptr) return false;
  const auto absent = [&](const Value& value) {
    return !stored->MayContain(ref.row_group, value, counters);
  };
  if (conjunct.op == Op::kIn) {
    return conjunct.list.size() <= kMaxBloomProbes &&
           std::all_of(conjunct.list.begin(), conjunct.list.end(), absent);
  }
  const Range& range = conjunct.range;
  return !IsNull(range.low) && range.low == range.high && absent(range.low);
}

// Walks pages, or their keys, in row order.
template <typename Page>
class PageCursor {
 public:
  explicit PageCursor(const std::vector<Page>* pages) : pages_(pages) {}

  // The page that holds `row`, or null if there are none. Lowers `end` to the page's end.
  const Page* Seek(uint32_t row, uint32_t* end) {
    if (pages_ == nullptr || pages_->empty()) return nullptr;
    while (next_ < pages_->size() && (*pages_)[next_].first_row <= row) ++next_;
    if (next_ < pages_->size()) *end = std::min(*end, (*pages_)[next_].first_row);
    return &(*pages_)[next_ - 1];
  }

 private:
  const std::vector<Page>* pages_;
  size_t next_ = 1;
};

class PagePruner {
 public:
  PagePruner(const ScanSpec& spec, const ScanConditions& conditions, const BlockletRef& ref,
             parquet::ReadCounters* counters)
      : spec_(spec),
        conditions_(conditions),
        ref_(ref),
        reads_(counters),
        begin_(ref.begin),
        end_(ref.end),
        intervals_(spec.columns.size()) {
    chunk_bounds_.reserve(conditions.columns.size());
    for (const int column : conditions.columns) {
      chunk_bounds_.push_back(ref_.file->ChunkBounds(column, ref_.row_group));
      intervals_[column] = Interval(chunk_bounds_.back());
    }
  }

  std::vector<RowRange> Run() {
    const std::vector<int> columns = ColumnsInDoubt();
    PageCursor<KeyRange> keys(columns.empty() ? nullptr : SearchKeys());
    if (begin_ < end_) OpenPages(columns);
    std::vector<RowRange> ranges;
    for (uint32_t begin = begin_, end = 0; begin < end_; begin = end) {
      end = end_;
      for (PagedColumn& paged : paged_) {
        const parquet::PageBounds* page = paged.cursor.Seek(begin, &end);
        if (page != nullptr) intervals_[paged.column] = Interval(page->bounds);
      }
      const KeyRange* key = keys.Seek(begin, &end);
      const std::optional<ConditionSet> proven = Judge();
      if (!proven || (key != nullptr && !keys_.MayMatch(*key, intervals_))) continue;
      if (!ranges.empty() && ranges.back().end == begin && ranges.back().proven == *proven) {
        ranges.back().end = end;
      } else {
        ranges.push_back({begin, end, *proven});
      }
    }
    return ranges;
  }

 private:
  struct PagedColumn {
    int column;
    std::shared_ptr<const std::vector<parquet::PageBounds>> pages;
    PageCursor<parquet::PageBounds> cursor;
  };

  // The columns of the conditions that the chunks' bounds do not prove.
  std::vector<int> ColumnsInDoubt() const {
    std::vector<int> columns;
    for (const ExprPtr& condition : conditions_.all) {
      if (!Predict(*condition, intervals_).always_true()) CollectColumns(*condition, &columns);
    }
    return columns;
  }

  // Narrows the rows to the pages that may hold the wanted prefix of the sort key. Returns the
  // pages' keys, or null if they are of no use.
  const std::vector<KeyRange>* SearchKeys() {
    const CarbonIndex* index = ref_.file->index.get();
    if (index == nullptr) return nullptr;
    keys_ = SortKeySearch(spec_, conditions_, index->sort_columns(), index->sort_types());
    if (!keys_.bounds_prefix() && !keys_.reads_later_part()) return nullptr;
    const std::vector<KeyRange>* pages = index->PageKeys(ref_.row_group, reads_);
    if (pages == nullptr) return nullptr;
    const auto [first, last] =
        keys_.Window(pages->size(), [&](size_t i) -> const KeyRange& { return (*pages)[i]; });
    begin_ = first < pages->size() ? std::max(begin_, (*pages)[first].first_row) : end_;
    if (last < pages->size()) end_ = std::min(end_, (*pages)[last].first_row);
    return pages;
  }

  void OpenPages(const std::vector<int>& columns) {
    for (const int column : columns) {
      const auto& stored = ref_.file->column(column).stored;
      if (auto pages = stored != nullptr ? stored->Pages(ref_.row_group, reads_) : nullptr) {
        paged_.push_back({column, pages, PageCursor(pages.get())});
      }
    }
  }

  // The conditions that the present bounds prove, or nothing if no row can pass.
  std::optional<ConditionSet> Judge() const {
    ConditionSet proven;
    for (size_t i = 0; i < conditions_.all.size(); ++i) {
      const Outcomes outcomes = Predict(*conditions_.all[i], intervals_);
      if (!outcomes.may_be_true) return std::nullopt;
      if (outcomes.always_true()) proven.Add(i);
    }
    return proven;
  }

  const ScanSpec& spec_;
  const ScanConditions& conditions_;
  const BlockletRef& ref_;
  parquet::ReadCounters* reads_;
  SortKeySearch keys_;
  uint32_t begin_;  // The rows that the keys leave.
  uint32_t end_;
  std::vector<Bounds> chunk_bounds_;
  std::vector<PagedColumn> paged_;
  std::vector<Interval> intervals_;  // Borrow from the two above.
};

}  // namespace

std::vector<RowRange> PrunePages(const ScanSpec& spec, const ScanConditions& conditions,
                                 Blocklet& blocklet) {
  const BlockletRef& ref = blocklet.ref();
  if (ref.file == nullptr || conditions.all.empty()) return {{ref.begin, ref.end}};
  parquet::ReadCounters* counters = &blocklet.counters().reads;
  for (const ExprPtr& condition : conditions.all) {
    if (BloomRejects(*condition, ref, counters)) return {};
  }
  return PagePruner(spec, conditions, ref, counters).Run();
}

}  // namespace carbonlake::exec
