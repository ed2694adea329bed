#include "core/exec/page_pruning.h"

#include <algorithm>

#include "core/exec/prune.h"

namespace carbonlake::exec {
namespace {

// With more values than this, a false positive is likely.
constexpr size_t kMaxBloomProbes = 64;

bool BloomRejects(const Expr& conjunct, Blocklet& blocklet) {
  const bool lookup = conjunct.op == Op::kRange || conjunct.op == Op::kIn;
  if (!lookup || conjunct.args[0]->op != Op::kColumn) return false;
  const auto& stored = blocklet.ref().file->columns[conjunct.column].stored;
  if (stored == nullptr) return false;
  const auto absent = [&](const Value& value) {
    return !stored->MayContain(blocklet.ref().row_group, value, &blocklet.counters().reads);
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
  PagePruner(const ScanSpec& spec, const std::vector<ExprPtr>& conjuncts, Blocklet& blocklet)
      : spec_(spec),
        conjuncts_(conjuncts),
        ref_(blocklet.ref()),
        reads_(&blocklet.counters().reads),
        intervals_(spec.columns.size()) {
    std::vector<int> columns;
    CollectColumns(*spec.filter, &columns);
    chunk_bounds_.reserve(columns.size());
    for (const int column : columns) {
      chunk_bounds_.push_back(ref_.file->ChunkBounds(column, ref_.row_group));
      intervals_[column] = Interval(chunk_bounds_.back());
    }
  }

  std::vector<RowRange> Run() {
    OpenPages();
    const ScanFile& file = *ref_.file;
    PageCursor<KeyRange> keys(
        file.key_columns.empty() ? nullptr : file.index->PageKeys(ref_.row_group, reads_));
    std::vector<RowRange> ranges;
    for (uint32_t begin = ref_.begin, end = 0; begin < ref_.end; begin = end) {
      end = ref_.end;
      for (PagedColumn& paged : paged_) {
        const parquet::PageBounds* page = paged.cursor.Seek(begin, &end);
        if (page != nullptr) intervals_[paged.column] = Interval(page->bounds);
      }
      const KeyRange* key = keys.Seek(begin, &end);
      const std::optional<uint64_t> proven = Judge();
      if (!proven || (key != nullptr && !MayMatchKeys(*spec_.filter, file.key_columns, key->start,
                                                      key->end, intervals_))) {
        continue;
      }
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

  // Reads the page indexes of the conjuncts that the chunks' bounds leave in doubt.
  void OpenPages() {
    std::vector<int> columns;
    for (const ExprPtr& conjunct : conjuncts_) {
      if (!Predict(*conjunct, intervals_).always_true()) CollectColumns(*conjunct, &columns);
    }
    for (const int column : columns) {
      const auto& stored = ref_.file->columns[column].stored;
      if (auto pages = stored != nullptr ? stored->Pages(ref_.row_group, reads_) : nullptr) {
        paged_.push_back({column, pages, PageCursor(pages.get())});
      }
    }
  }

  // The conjuncts that the present bounds prove, or nothing if no row can pass.
  std::optional<uint64_t> Judge() const {
    uint64_t proven = 0;
    for (size_t i = 0; i < conjuncts_.size(); ++i) {
      const Outcomes outcomes = Predict(*conjuncts_[i], intervals_);
      if (!outcomes.may_be_true) return std::nullopt;
      if (outcomes.always_true() && i < 64) proven |= uint64_t{1} << i;
    }
    return proven;
  }

  const ScanSpec& spec_;
  const std::vector<ExprPtr>& conjuncts_;
  const BlockletRef& ref_;
  parquet::ReadCounters* reads_;
  std::vector<Bounds> chunk_bounds_;
  std::vector<PagedColumn> paged_;
  std::vector<Interval> intervals_;  // Borrow from the two above.
};

}  // namespace

std::vector<RowRange> PrunePages(const ScanSpec& spec, const std::vector<ExprPtr>& conjuncts,
                                 Blocklet& blocklet) {
  const BlockletRef& ref = blocklet.ref();
  if (ref.file == nullptr || conjuncts.empty()) return {{ref.begin, ref.end, 0}};
  for (const ExprPtr& conjunct : conjuncts) {
    if (BloomRejects(*conjunct, blocklet)) return {};
  }
  return PagePruner(spec, conjuncts, blocklet).Run();
}

}  // namespace carbonlake::exec
