// Threads filter a few blocklets at a time, and the caller reads the surviving rows' columns.
#include <deque>

#include "core/base/threads.h"
#include "core/exec/blocklet_list.h"
#include "core/exec/filter.h"
#include "core/exec/row_query.h"

namespace carbonlake::exec {
namespace {

// Bounds the pages that waiting blocklets keep out of the cache's reach.
constexpr size_t kBlockletsPerThread = 4;

struct Filtered {
  std::unique_ptr<Blocklet> blocklet;
  std::vector<Selection> batches;
  Arena offsets;
  std::exception_ptr failure;  // Follows the batches, and matters only if the caller gets there.
};

class RowQuery final : public Query {
 public:
  explicit RowQuery(ScanSpec spec)
      : spec_(std::move(spec)),
        list_(spec_, &counters_),
        filters_(MaxThreads()),
        outputs_(spec_.columns.size() + 1),
        fresh_(outputs_.size()) {}

  uint32_t Next() override {
    std::fill(fresh_.begin(), fresh_.end(), false);
    while (!ready_.empty() || FilterMore()) {
      Filtered& front = ready_.front();
      if (next_batch_ < front.batches.size()) {
        rows_ = front.batches[next_batch_++];
        return rows_.size;
      }
      if (front.failure) std::rethrow_exception(front.failure);
      counters_.Add(front.blocklet->counters());
      ready_.pop_front();
      next_batch_ = 0;
    }
    return 0;
  }

  const Vector& Output(int index) override {
    Vector& output = outputs_[index];
    if (fresh_[index]) return output;
    Blocklet& blocklet = *ready_.front().blocklet;
    if (static_cast<size_t>(index) == spec_.columns.size()) {
      blocklet.RowIds(rows_, output.MakeFlat<int64_t>(rows_.size));
    } else {
      blocklet.reader(index).Read(rows_, &output);
    }
    fresh_[index] = true;
    return output;
  }

  ScanCounters counters() const override {
    ScanCounters total = counters_;
    for (const Filtered& waiting : ready_) {
      if (waiting.blocklet != nullptr) total.Add(waiting.blocklet->counters());
    }
    return total;
  }

 private:
  // Starts small, so that a LIMIT pays for little that it does not use.
  bool FilterMore() {
    const std::vector<BlockletRef> refs = list_.Next(wave_size_);
    wave_size_ = std::min(wave_size_ * 2, kBlockletsPerThread * filters_.size());
    ready_.resize(refs.size());
    const int workers = spec_.filter != nullptr ? static_cast<int>(filters_.size()) : 1;
    ParallelFor(refs.size(), workers, [&](size_t i, int worker) {
      if (filters_[worker] == nullptr) filters_[worker] = std::make_unique<Filter>(spec_);
      ready_[i].blocklet = std::make_unique<Blocklet>(spec_, refs[i]);
      Collect(*filters_[worker], ready_[i]);
    });
    return !refs.empty();
  }

  static void Collect(Filter& filter, Filtered& out) {
    try {
      filter.Run(*out.blocklet, [&](Selection rows) {
        if (rows.offsets != nullptr) {
          auto* copy =
              reinterpret_cast<uint32_t*>(out.offsets.Allocate(rows.size * sizeof(uint32_t)));
          std::copy_n(rows.offsets, rows.size, copy);
          rows.offsets = copy;
        }
        out.batches.push_back(rows);
      });
    } catch (...) {
      CheckCancel();
      out.failure = std::current_exception();
    }
    const BlockletRef& ref = out.blocklet->ref();
    out.blocklet->set_sparse(out.batches.size() * kBatchRows * 2 < ref.end - ref.begin ||
                             ref.end - ref.begin == 1);
  }

  const ScanSpec spec_;
  ScanCounters counters_;
  BlockletList list_;
  std::vector<std::unique_ptr<Filter>> filters_;  // By worker.
  size_t wave_size_ = 1;
  std::deque<Filtered> ready_;
  size_t next_batch_ = 0;  // Of the front blocklet.
  Selection rows_;
  std::vector<Vector> outputs_;
  std::vector<bool> fresh_;
};

}  // namespace

std::unique_ptr<Query> MakeRowQuery(ScanSpec spec) {
  return std::make_unique<RowQuery>(std::move(spec));
}

}  // namespace carbonlake::exec
