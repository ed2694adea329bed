// Aggregates on threads. When the groups outgrow memory, the table is scanned again for each share
// of them, chosen by hash.
#include <atomic>

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/exec/top_groups.h"

namespace carbonlake::exec {
namespace {

// Beyond this, a share is too large because of a few huge values, and splitting does not help.
constexpr int kMaxSliceBits = 12;

// Splitting fewer groups than this frees little.
constexpr uint32_t kMinGroups = 64;

// What a table may take whatever the limit, as its smallest structures add up to about this.
constexpr size_t kMinTableBytes = size_t{1} << 20;

// Abandons a pass.
struct Overflow {
  bool mostly_distinct_values;
};

struct Worker {
  Worker(const AggregateSpec& spec, Pass pass) : table(spec, pass) {}

  GroupTable table;
  MemoryReservation reservation;
};

class AggregateQuery final : public Query {
 public:
  AggregateQuery(PipelineSpec input, AggregateSpec spec)
      : input_(std::move(input)),
        spec_(std::move(spec)),
        outputs_(spec_.keys.size() + spec_.aggregates.size()) {}

  uint32_t Next() override {
    while (next_group_ == groups_.size()) {
      if (key_slices_.empty()) return 0;
      ComputeSlice();
    }
    const auto count =
        static_cast<uint32_t>(std::min<size_t>(kBatchRows, groups_.size() - next_group_));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      result_->table.Output(static_cast<int>(i), &groups_[next_group_], count, &outputs_[i]);
    }
    next_group_ += count;
    return count;
  }

  const Vector& Output(int index) override { return outputs_[index]; }

  ScanCounters counters() const override { return counters_; }

 private:
  // Computes the next share of the groups, or splits it in two.
  void ComputeSlice() {
    result_.reset();
    groups_.clear();
    next_group_ = 0;
    const HashSlice keys = Pop(key_slices_);
    std::vector<HashSlice> value_slices = {{}};
    while (!value_slices.empty()) {
      const HashSlice values = Pop(value_slices);
      try {
        std::unique_ptr<Worker> done = RunPass({keys, values});
        if (result_ == nullptr) {
          result_ = std::move(done);
        } else {
          result_->table.AddDistinctCounts(done->table);
        }
      } catch (const Overflow& overflow) {
        if (!overflow.mostly_distinct_values) return Split(keys, key_slices_);
        Split(values, value_slices);
      }
    }
    groups_ = TopGroups(spec_, result_->table);
  }

  static HashSlice Pop(std::vector<HashSlice>& slices) {
    const HashSlice slice = slices.back();
    slices.pop_back();
    return slice;
  }

  // The lower half comes first, so the first slice of values is the one that sums and counts.
  static void Split(const HashSlice& slice, std::vector<HashSlice>& slices) {
    slices.push_back(slice.Half(1));
    slices.push_back(slice.Half(0));
  }

  std::unique_ptr<Worker> RunPass(Pass pass) {
    std::vector<std::unique_ptr<Worker>> workers(MaxThreads());
    std::atomic<size_t> total_bytes{0};
    // The other half is for growing and merging tables, and for the pages being read.
    const size_t budget_bytes = std::max(MemoryLimit() / 2, kMinTableBytes * workers.size());

    const auto consume = [&](int number, Columns& columns, const Selection& rows) {
      if (workers[number] == nullptr) workers[number] = std::make_unique<Worker>(spec_, pass);
      workers[number]->table.Consume(columns, rows);
      Account(*workers[number], pass, budget_bytes, total_bytes);
    };
    RunPipeline(input_, consume, &counters_);

    std::erase(workers, nullptr);
    if (workers.empty()) workers.push_back(std::make_unique<Worker>(spec_, pass));
    for (size_t left = workers.size(); left > 1; left -= left / 2) {
      ParallelFor(left / 2, MaxThreads(), [&](size_t i, int) {
        std::unique_ptr<Worker>& other = workers[left - 1 - i];
        if (other->table.num_groups() > workers[i]->table.num_groups())
          std::swap(other, workers[i]);
        workers[i]->table.Absorb(other->table);
        other.reset();
      });
    }
    workers[0]->table.Seal();
    workers[0]->reservation.Resize(workers[0]->table.group_bytes());
    return std::move(workers[0]);
  }

  void Account(Worker& worker, Pass pass, size_t budget_bytes, std::atomic<size_t>& total_bytes) {
    const size_t group_bytes = worker.table.group_bytes();
    const size_t distinct_bytes = worker.table.distinct_bytes();
    const size_t growth = group_bytes + distinct_bytes - worker.reservation.size_bytes();
    if (growth == 0) return;
    worker.reservation.Resize(group_bytes + distinct_bytes);
    if ((total_bytes += growth) <= budget_bytes) return;
    const bool distinct = distinct_bytes > group_bytes;
    const bool can_split =
        distinct ? pass.values.bits < kMaxSliceBits
                 : pass.keys.bits < kMaxSliceBits && worker.table.num_groups() > kMinGroups;
    if (can_split) throw Overflow{distinct};
  }

  const PipelineSpec input_;
  const AggregateSpec spec_;
  ScanCounters counters_;
  std::vector<HashSlice> key_slices_ = {{}};  // Still to be computed, last first.
  std::unique_ptr<Worker> result_;
  std::vector<uint32_t> groups_;  // Those of result_ to return.
  size_t next_group_ = 0;
  std::vector<Vector> outputs_;
};

}  // namespace

std::unique_ptr<Query> MakeAggregateQuery(PipelineSpec input, AggregateSpec spec) {
  return std::make_unique<AggregateQuery>(std::move(input), std::move(spec));
}

}  // namespace carbonlake::exec
