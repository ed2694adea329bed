#include "core/exec/fetch_plan.h"

#include <algorithm>
#include <bit>

#include "core/exec/blocklet.h"
#include "core/exec/open_rows.h"

namespace carbonlake::exec {
namespace {

constexpr size_t kMaxChosenRows = 128;

// Rows this close are seldom on either side of a whole page.
constexpr uint32_t kMaxSpanGapRows = 256;

void AddSpan(parquet::RowSpan span, std::vector<parquet::RowSpan>* spans) {
  if (!spans->empty() && span.begin <= spans->back().end + kMaxSpanGapRows) {
    spans->back().end = span.end;
  } else {
    spans->push_back(span);
  }
}

// Adds the rows of `range` whose bits are set.
void AddChosen(const RowRange& range, std::span<const uint64_t> words, FetchPlan* plan) {
  for (uint32_t word = range.begin / 64; word * 64 < range.end; ++word) {
    if (words[word] == 0) continue;
    const parquet::RowSpan span{std::max(word * 64, range.begin),
                                std::min(word * 64 + 64, range.end)};
    AddSpan(span, &plan->spans);
    for (uint64_t bits = words[word]; bits != 0 && plan->chosen.size() <= kMaxChosenRows;
         bits &= bits - 1) {
      const uint32_t row = word * 64 + std::countr_zero(bits);
      if (row >= span.begin && row < span.end) plan->chosen.push_back(row);
    }
  }
}

FetchPlan MakeFetchPlan(const ScanSpec& spec, const ScanConditions& conditions,
                        Blocklet& blocklet) {
  const BlockletRef& ref = blocklet.ref();
  FetchPlan plan;
  plan.ranges = FindOpenRows(spec, conditions, blocklet, &plan.words);
  for (const RowRange& range : plan.ranges) {
    if (!plan.words.empty()) {
      AddChosen(range, plan.words, &plan);
    } else {
      AddSpan({range.begin, range.end}, &plan.spans);
    }
  }
  plan.num_words = plan.words.size();
  if (plan.chosen.size() > kMaxChosenRows) {
    plan.chosen = std::vector<uint32_t>();
  } else {
    plan.words = std::vector<uint64_t>();
  }
  plan.num_rows = std::min(CountPagedRows(plan.spans), ref.end - ref.begin);
  int64_t proven_lead = 0;  // Rows that are proven, less those in doubt.
  for (const RowRange& range : plan.ranges) {
    bool proven = true;
    for (size_t i = 0; i < conditions.num_conjuncts; ++i) {
      if (range.proven.Contains(i)) continue;
      CollectColumns(*conditions.all[i], &plan.tested);
      proven = false;
    }
    proven_lead += (proven ? 1 : -1) * int64_t{range.end - range.begin};
  }
  plan.most_pass = proven_lead >= 0;
  return plan;
}

}  // namespace

void PrefetchPageIndexes(const ScanSpec& spec, const ScanConditions& conditions,
                         std::span<const BlockletRef> refs, parquet::ReadCounters* counters) {
  std::vector<ByteRange> ranges;
  for (const BlockletRef& ref : refs) {
    const bool settled = IndexSettles(ref);
    // A few rows are likely to come from a row-major copy.
    if (settled && !ref.file->index->column_groups().empty()) continue;
    for (int column = 0; column < std::ssize(spec.columns); ++column) {
      const bool prunes = !settled && std::ranges::count(conditions.columns, column) > 0;
      LookAhead([&] {
        const auto& stored = ref.file->column(column).stored;
        if (stored != nullptr) stored->ListIndexes(ref.row_group, prunes, &ranges);
      });
    }
  }
  if (!ranges.empty()) refs[0].file->Prefetch(ranges, counters);
}

std::shared_ptr<const FetchPlan> PlanFetch(const ScanSpec& spec, const ScanConditions& conditions,
                                           const BlockletRef& ref, ScanCounters* counters) {
  Blocklet blocklet(spec, ref);
  std::shared_ptr<const FetchPlan> plan;
  LookAhead([&] { plan = std::make_shared<FetchPlan>(MakeFetchPlan(spec, conditions, blocklet)); });
  counters->AddReads(blocklet.counters().reads);
  return plan;
}

uint32_t CountPagedRows(std::span<const parquet::RowSpan> spans) {
  uint32_t pages = 0;
  uint32_t next_page = 0;
  for (const auto& [begin, end] : spans) {
    const uint32_t end_page = (end - 1) / kBatchRows + 1;
    pages += end_page - std::max(begin / kBatchRows, next_page);
    next_page = end_page;
  }
  return pages * kBatchRows;
}

void AddSpans(const Selection& rows, std::vector<parquet::RowSpan>* spans) {
  const parquet::RowSpan all{rows.row(0), rows.row(rows.size - 1) + 1};
  if (all.end - all.begin <= kBatchRows) return AddSpan(all, spans);
  for (uint32_t i = 0; i < rows.size; ++i) AddSpan({rows.row(i), rows.row(i) + 1}, spans);
}

}  // namespace carbonlake::exec
