#include "core/exec/filter.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/exec/open_rows.h"
#include "core/exec/sampler.h"

namespace carbonlake::exec {
namespace {

// A rough cost per row, for ordering conjuncts.
double Cost(const Expr& expr) {
  double cost = expr.op == Op::kLike ? 8 : 1;
  for (const ExprPtr& arg : expr.args) cost += Cost(*arg);
  return cost;
}

bool IsOutOfRange(const Error& error) {
  return error.code() == ErrorCode::kNumericOutOfRange ||
         error.code() == ErrorCode::kDatetimeOutOfRange;
}

}  // namespace

Filter::Filter(const ScanSpec& spec, const TopFilter* top)
    : spec_(spec), conditions_(spec), top_(top) {
  for (size_t i = 0; i < conditions_.num_conjuncts; ++i) {
    steps_.push_back({i, nullptr, Cost(*conditions_.all[i])});
  }
}

// Puts first the conjuncts that have dropped rows most cheaply. Those that can fail come last, in
// their given order, so that each sees no row that PostgreSQL would have kept from it.
void Filter::Reorder() {
  const auto rank = [this](const Step& step) {
    if (conditions_.all[step.conjunct]->fallible) return HUGE_VAL;
    const auto dropped = static_cast<double>(step.rows_in - step.rows_out + 1);
    return step.cost * static_cast<double>(step.rows_in + 2) / dropped;
  };
  std::sort(steps_.begin(), steps_.end(), [&](const Step& a, const Step& b) {
    return std::pair(rank(a), a.conjunct) < std::pair(rank(b), b.conjunct);
  });
}

// Lists the batches that bounds, keys and indexes leave open.
void Filter::PlanBatches(Blocklet& blocklet) {
  const BlockletRef& ref = blocklet.ref();
  const std::vector<RowRange> ranges = FindOpenRows(spec_, conditions_, blocklet, &chosen_);
  indexed_ = !chosen_.empty();
  batches_.clear();
  for (const RowRange& range : ranges) {
    for (uint32_t begin = range.begin, end = 0; begin < range.end; begin = end) {
      // Batches end where our pages do.
      end = begin + std::min(range.end - begin, kBatchRows - begin % kBatchRows);
      if (!indexed_ || std::any_of(chosen_.begin() + begin / 64, chosen_.begin() + (end + 63) / 64,
                                   [](uint64_t word) { return word != 0; })) {
        batches_.push_back({{begin, end, range.proven}});
      }
    }
  }
  if (top_ != nullptr && ref.file != nullptr && batches_.size() > 1) OrderBatches(blocklet);
}

void Filter::OrderBatches(Blocklet& blocklet) {
  const BlockletRef& ref = blocklet.ref();
  const auto& stored = ref.file->column(top_->column()).stored;
  const auto pages =
      stored != nullptr ? stored->Pages(ref.row_group, &blocklet.counters().reads) : nullptr;
  if (pages == nullptr) return;
  for (auto& [rows, best_key] : batches_) {
    auto page = std::ranges::upper_bound(*pages, rows.begin, {}, &parquet::PageBounds::first_row);
    best_key = top_->BestKey(page[-1].bounds);
    for (; page != pages->end() && page->first_row < rows.end; ++page) {
      best_key = std::min(best_key, top_->BestKey(page->bounds));
    }
  }
  std::ranges::stable_sort(batches_, {}, &Batch::best_key);
}

// The batch's rows that the indexes chose, and that are in the sample.
Selection Filter::Candidates(const BlockletRef& ref, const RowRange& batch) {
  Selection rows{batch.begin, batch.end - batch.begin};
  if (indexed_) {
    // A page may start anywhere, so the bits are taken from the start of its first word.
    const uint32_t extra = batch.begin % 64;
    uint32_t* offsets = offsets_.data();
    uint32_t count = SelectBits(&chosen_[batch.begin / 64], rows.size + extra, offsets);
    if (extra != 0) {
      uint32_t* first = std::lower_bound(offsets, offsets + count, extra);
      count =
          std::transform(first, offsets + count, offsets, [&](uint32_t i) { return i - extra; }) -
          offsets;
    }
    chosen_rows_ += count;
    if (count < rows.size) rows = {rows.first, count, offsets};
  }
  if (const auto& sample = spec_.sample) {
    Sampler sampler(*sample, ref);
    if (!sampler.MayKeep(batch.begin, batch.end)) return {};
    uint32_t* positions = positions_.data();
    const uint32_t count =
        SelectWhere(rows.size, positions, [&](uint32_t i) { return sampler.Keeps(rows.row(i)); });
    rows = Narrow(rows, positions, count, offsets_.data());
  }
  return rows;
}

// Sets `live_`, unless no row of the batch is deleted.
bool Filter::FindDeleted(const Blocklet& blocklet, const RowRange& batch) {
  const RowMask* deleted = blocklet.deleted();
  const uint64_t first = blocklet.ref().base_row + batch.begin;
  const uint32_t size = batch.end - batch.begin;
  if (deleted == nullptr || !deleted->MayIntersect(first, first + size)) return false;
  for (uint32_t row = 0; row < kBatchRows; row += 64) {
    live_[row / 64] = row < size ? ~deleted->BitsFrom(first + row) : 0;
  }
  return true;
}

void Filter::DropDeleted(Selection* rows) {
  uint32_t* offsets = offsets_.data();
  uint32_t count = 0;
  if (rows->offsets == nullptr) {
    count = SelectBits(live_.data(), rows->size, offsets);
    if (count == rows->size) return;
  } else {
    const Selection before = *rows;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < before.size; ++i) {
      const uint32_t offset = offsets[count] = before.offsets[i];
      count += live_[offset / 64] >> (offset % 64) & 1;
    }
  }
  *rows = {rows->first, count, offsets};
}

bool Filter::Select(Blocklet& blocklet, const RowRange& batch, Selection* rows) {
  *rows = Candidates(blocklet.ref(), batch);
  if (rows->size == 0 || !FindDeleted(blocklet, batch)) return Apply(blocklet, batch.proven, rows);

  // Consecutive rows are much quicker to test, so if that cannot fail, deleted ones are tested too.
  const bool mostly_live = std::ranges::count(live_, 0) * 128 < kBatchRows;
  if (rows->offsets == nullptr && mostly_live && spec_.filter && !spec_.filter->fallible) {
    const Selection all = *rows;
    try {
      if (!Apply(blocklet, batch.proven, rows)) return false;
      DropDeleted(rows);
      return true;
    } catch (const Error& error) {
      if (!IsOutOfRange(error)) throw;
      *rows = all;  // The value that does not fit its type may be in a deleted row.
    }
  }
  DropDeleted(rows);
  return Apply(blocklet, batch.proven, rows);
}

bool Filter::Apply(Blocklet& blocklet, ConditionSet proven, Selection* rows) {
  for (Step& step : steps_) {
    if (rows->size == 0) break;
    if (proven.Contains(step.conjunct)) continue;
    if (step.evaluator == nullptr)
      step.evaluator = Evaluator::Create(conditions_.all[step.conjunct]);
    uint32_t* positions = positions_.data();
    const uint32_t count = step.evaluator->Select(blocklet, *rows, true, positions);
    step.rows_in += rows->size;
    step.rows_out += count;
    if (count == 0 && step.evaluator->RejectsBlocklet(blocklet)) return false;
    if (rows->offsets == nullptr && count < rows->size) {
      std::swap(positions_, offsets_);  // The positions are the offsets.
      *rows = {rows->first, count, positions};
    } else {
      *rows = Narrow(*rows, positions, count, offsets_.data());
    }
  }
  return true;
}

void Filter::Run(Blocklet& blocklet, const std::function<void(const Selection&)>& consume) {
  const BlockletRef& ref = blocklet.ref();
  PlanBatches(blocklet);
  ScanCounters& counters = blocklet.counters();
  if (ref.file != nullptr && ref.begin == 0) {
    ++(batches_.empty() ? counters.blocklets_skipped : counters.blocklets_read);
  }
  uint64_t candidates = 0;
  for (const Batch& batch : batches_) candidates += batch.rows.end - batch.rows.begin;
  const bool few_pages = candidates * 2 < ref.end - ref.begin || spec_.sample ||
                         (!batches_.empty() && !batches_.back().best_key.empty());
  blocklet.set_sparse(few_pages);

  Reorder();
  uint64_t scanned = 0;
  uint64_t kept = 0;
  for (const auto& [batch, best_key] : batches_) {
    CheckCancel();
    if (top_ != nullptr && top_->Excludes(best_key)) return;
    Selection rows;
    const bool more = Select(blocklet, batch, &rows);
    counters.index_rows += std::exchange(chosen_rows_, 0);
    if (!more) return;
    scanned += batch.end - batch.begin;
    kept += rows.size;
    if (rows.size == 0) continue;
    blocklet.set_sparse(few_pages || kept * kBatchRows <= 2 * scanned);
    consume(rows);
  }
}

}  // namespace carbonlake::exec
