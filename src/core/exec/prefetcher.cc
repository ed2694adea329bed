#include "core/exec/prefetcher.h"

#include <algorithm>

#include "core/base/memory.h"
#include "core/exec/fetch_plan.h"

namespace carbonlake::exec {
namespace {

constexpr uint64_t kLimitPerWindowByte = 10;

// More would not keep more connections busy.
constexpr uint64_t kMaxWindowBytes = uint64_t{256} << 20;

}  // namespace

uint64_t PrefetchWindowBytes() {
  return std::min(MemoryLimit() / kLimitPerWindowByte, kMaxWindowBytes);
}

std::vector<int> LikelyOutputs(const ScanSpec& spec) {
  std::vector<int> filtered;
  if (spec.filter != nullptr) CollectColumns(*spec.filter, &filtered);
  std::vector<int> outputs;
  for (int column = 0; column < std::ssize(spec.columns); ++column) {
    if (spec.will_read.empty() ? std::ranges::count(filtered, column) == 0
                               : std::ranges::count(spec.will_read, column) > 0) {
      outputs.push_back(column);
    }
  }
  return outputs;
}

Prefetcher::Prefetcher(const ScanSpec& spec, Outputs outputs, std::optional<int> top_column)
    : spec_(spec),
      with_filter_(outputs == Outputs::kWithFilter || top_column),
      outputs_(top_column ? std::vector{*top_column} : LikelyOutputs(spec)) {}

size_t Prefetcher::Add(const BlockletRef& ref) {
  const std::lock_guard lock(mutex_);
  queue_.push_back({ref});
  return first_turn_ + queue_.size() - 1;
}

void Prefetcher::Reach(size_t turn, ScanCounters* counters) {
  const std::lock_guard lock(mutex_);
  for (; first_turn_ <= turn; ++first_turn_) {
    if (num_started_ == 0) StartNext(counters);
    asked_bytes_ -= queue_.front().asked_bytes;
    queue_.pop_front();
    --num_started_;
  }
  while (num_started_ < queue_.size() && asked_bytes_ < PrefetchWindowBytes()) StartNext(counters);
}

void Prefetcher::StartNext(ScanCounters* counters) {
  auto& [ref, asked_bytes] = queue_[num_started_];
  const FetchPlan whole;
  const FetchPlan& plan = ref.plan != nullptr ? *ref.plan : whole;
  Blocklet blocklet(spec_, ref);
  if (!with_filter_ && !plan.chosen.empty()) {
    asked_bytes = blocklet.Prefetch(plan.tested);
    blocklet.ChooseGroups(plan.chosen);
    asked_bytes += blocklet.Prefetch(outputs_);
  } else {
    std::vector<int> columns = plan.tested;
    if (with_filter_ || (plan.most_pass && !spec_.sample)) {
      std::ranges::copy_if(outputs_, std::back_inserter(columns), [&](int column) {
        return std::ranges::count(plan.tested, column) == 0;
      });
    }
    asked_bytes = blocklet.Prefetch(columns);
  }
  counters->AddReads(blocklet.counters().reads);
  asked_bytes_ += asked_bytes;
  ++num_started_;
}

void Prefetcher::Notice(int column, parquet::ReadCounters* counters) {
  if (!with_filter_ || spec_.top) return;
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(outputs_, column) > 0) return;
  outputs_.push_back(column);
  ScanCounters total{.reads = *counters};
  for (size_t i = 0; i < num_started_; ++i) {
    Blocklet blocklet(spec_, queue_[i].ref);
    const uint64_t size_bytes = blocklet.Prefetch({&column, 1});
    queue_[i].asked_bytes += size_bytes;
    asked_bytes_ += size_bytes;
    total.AddReads(blocklet.counters().reads);
  }
  *counters = total.reads;
}

}  // namespace carbonlake::exec
