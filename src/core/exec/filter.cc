#include "core/exec/filter.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "core/base/threads.h"
#include "core/exec/page_pruning.h"

namespace carbonlake::exec {
namespace {

// A rough cost per row, for ordering conjuncts.
double Cost(const Expr& expr) {
  double cost = expr.op == Op::kLike ? 8 : 1;
  for (const ExprPtr& arg : expr.args) cost += Cost(*arg);
  return cost;
}

// A number in [0, 1) that is settled by the seed and the row's place.
double Draw(const Sample& sample, const BlockletRef& ref, uint32_t row, bool for_batch) {
  const uint64_t source =
      ref.file != nullptr ? ref.file->number : reinterpret_cast<uintptr_t>(ref.memory);
  const std::array<uint64_t, 2> place = {source * 2 + (for_batch ? 1 : 0), ref.base_row + row};
  const uint64_t hash = XXH3_64bits_withSeed(place.data(), sizeof(place), sample.seed);
  return static_cast<double>(hash >> 11) * 0x1p-53;
}

}  // namespace

Filter::Filter(const ScanSpec& spec) : spec_(spec) {
  if (spec.filter == nullptr) return;
  conjuncts_ = spec.filter->op == Op::kAnd ? spec.filter->args : std::vector{spec.filter};
  for (size_t i = 0; i < conjuncts_.size(); ++i) {
    steps_.push_back({i, Evaluator::Create(conjuncts_[i]), Cost(*conjuncts_[i])});
  }
}

// Puts first the conjuncts that have dropped rows most cheaply. Those that can fail come last, in
// their given order, so that each sees no row that PostgreSQL would have kept from it.
void Filter::Reorder() {
  const auto rank = [this](const Step& step) {
    if (conjuncts_[step.conjunct]->fallible) return HUGE_VAL;
    const auto dropped = static_cast<double>(step.rows_in - step.rows_out + 1);
    return step.cost * static_cast<double>(step.rows_in + 2) / dropped;
  };
  std::sort(steps_.begin(), steps_.end(), [&](const Step& a, const Step& b) {
    return std::pair(rank(a), a.conjunct) < std::pair(rank(b), b.conjunct);
  });
}

Selection Filter::LiveRows(const Blocklet& blocklet, Selection rows) {
  const auto keep = [&](auto test) {
    uint32_t* positions = positions_.data();
    const uint32_t count =
        SelectWhere(rows.size, positions, [&](uint32_t i) { return test(rows.row(i)); });
    rows = Narrow(rows, positions, count, offsets_.data());
  };
  const BlockletRef& ref = blocklet.ref();
  const uint64_t first = ref.base_row + rows.first;
  if (const RowMask* deleted = blocklet.deleted();
      deleted != nullptr && deleted->MayIntersect(first, first + rows.size)) {
    keep([&](uint32_t row) { return !deleted->Contains(ref.base_row + row); });
  }
  if (const auto& sample = spec_.sample) {
    if (Draw(*sample, ref, rows.first, true) >= sample->batch_fraction) return {};
    keep([&](uint32_t row) { return Draw(*sample, ref, row, false) < sample->row_fraction; });
  }
  return rows;
}

bool Filter::Apply(Blocklet& blocklet, uint64_t proven, Selection* rows) {
  for (Step& step : steps_) {
    if (rows->size == 0) break;
    if (step.conjunct < 64 && (proven >> step.conjunct & 1) != 0) continue;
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
  const std::vector<RowRange> ranges = PrunePages(spec_, conjuncts_, blocklet);
  if (ref.file != nullptr && ref.begin == 0) {
    ++(ranges.empty() ? blocklet.counters().blocklets_skipped : blocklet.counters().blocklets_read);
  }
  uint64_t candidates = 0;
  for (const RowRange& range : ranges) candidates += range.end - range.begin;
  const bool few_pages = candidates * 2 < ref.end - ref.begin || spec_.only_row || spec_.sample;
  blocklet.set_sparse(few_pages);

  Reorder();
  uint64_t scanned = 0;
  uint64_t kept = 0;
  for (const RowRange& range : ranges) {
    for (uint32_t first = range.begin; first < range.end;) {
      CheckCancel();
      // Batches end where our pages do.
      const uint32_t size = std::min(range.end - first, kBatchRows - first % kBatchRows);
      Selection rows = LiveRows(blocklet, {first, size});
      if (!Apply(blocklet, range.proven, &rows)) return;
      first += size;
      scanned += size;
      kept += rows.size;
      if (rows.size == 0) continue;
      blocklet.set_sparse(few_pages || kept * kBatchRows <= 2 * scanned);
      consume(rows);
    }
  }
}

}  // namespace carbonlake::exec
