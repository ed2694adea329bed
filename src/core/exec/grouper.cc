#include "core/exec/grouper.h"

#include <algorithm>

#include "core/base/threads.h"

namespace carbonlake::exec {
namespace {

// What a table may take whatever the limit, as its smallest structures add up to about this.
constexpr size_t kMinTableBytes = size_t{1} << 20;

// Writing out fewer groups than this frees little.
constexpr uint32_t kMinSpilledGroups = 64;

// Matching each table against each other copies nothing, but takes longer with each table.
constexpr size_t kMaxMatchedTables = 4;

constexpr uint32_t kListGroups = 16 * kBatchRows;

bool IsEmpty(const GroupPartitions& partitions) {
  for (size_t i = 0; i < GroupPartitions::kCount; ++i) {
    if (!partitions.empty(i)) return false;
  }
  return true;
}

}  // namespace

// A table, and the memory that is declared for it.
class Grouper::Share {
 public:
  Share(const GroupLayout& layout, GroupMemory* memory) : table(layout), memory_(memory) {
    ++memory_->num_tables;
  }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() {
    memory_->used_bytes -= reservation_.size_bytes();
    --memory_->num_tables;
  }

  // Returns whether the table has to go.
  bool Account() {
    const size_t size_bytes = table.memory_bytes();
    if (size_bytes == reservation_.size_bytes()) return false;
    const size_t used_bytes = memory_->used_bytes += size_bytes - reservation_.size_bytes();
    reservation_.Resize(size_bytes);
    if (size_bytes <= kMinTableBytes || table.num_groups() < kMinSpilledGroups) return false;

    // Groups get half of what joins and loads leave. The rest is for growing and merging tables,
    // and for the pages being read.
    const size_t limit_bytes = MemoryLimit();
    const size_t others_bytes = std::max(ReservedMemory(), used_bytes) - used_bytes;
    const size_t budget_bytes = (limit_bytes - std::min(others_bytes, limit_bytes / 4 * 3)) / 2;
    return used_bytes > budget_bytes && size_bytes >= budget_bytes / memory_->num_tables;
  }

  void WriteTo(GroupPartitions& partitions, bool to_file) {
    const uint64_t size_bytes = partitions.Write(table, to_file);
    if (to_file) memory_->spilled_bytes += size_bytes;
  }

  GroupTable table;

 private:
  GroupMemory* const memory_;
  MemoryReservation reservation_;
};

Grouper::Grouper(GroupLayout layout, int num_workers, GroupMemory* memory)
    : layout_(std::move(layout)),
      num_workers_(num_workers),
      memory_(memory),
      workers_(num_workers),
      overflow_(std::make_shared<GroupPartitions>(layout_, 0)) {}

Grouper::~Grouper() = default;

void Grouper::Add(int worker, const GroupBatch& batch) {
  AddTo(workers_[worker], batch, *overflow_);
}

void Grouper::AddTo(std::shared_ptr<Share>& share, const GroupBatch& batch,
                    GroupPartitions& overflow) {
  if (share == nullptr) share = std::make_shared<Share>(layout_, memory_);
  share->table.Add(batch);
  if (!share->Account() || overflow.level() > GroupPartitions::kMaxLevel) return;
  share->table.Seal();
  share->WriteTo(overflow, true);
  share.reset();
}

// Adds the tables of no more than a batch of groups to the first, which is the largest.
void Grouper::AbsorbSmall(Shares& shares) const {
  std::vector<Vector> columns(layout_.width());
  std::vector<uint32_t> groups;
  while (shares.size() > 1 && shares.back()->table.num_groups() <= kBatchRows) {
    GroupTable& small = shares.back()->table;
    small.Seal();
    groups.resize(small.num_groups());
    small.ListGroups(0, small.num_groups(), groups.data());
    small.OutputStates(groups, columns);
    shares[0]->table.Add(GroupBatch::OfStates(columns, layout_.keys.size(), small.num_groups()));
    shares.pop_back();
  }
}

// Returns sealed tables that share no group, or else leaves partitions waiting.
Grouper::Shares Grouper::MergeWorkers() {
  Shares shares = std::exchange(workers_, {});
  const std::shared_ptr<GroupPartitions> overflow = std::move(overflow_);
  std::erase(shares, nullptr);
  if (shares.empty() && layout_.keys.empty()) {
    shares.push_back(std::make_shared<Share>(layout_, memory_));
  }
  std::sort(shares.begin(), shares.end(), [](const auto& a, const auto& b) {
    return a->table.num_groups() > b->table.num_groups();
  });
  AbsorbSmall(shares);
  for (const auto& share : shares) share->table.Seal();

  const bool spilled = !IsEmpty(*overflow);
  if (!spilled && shares.size() <= kMaxMatchedTables) {
    for (size_t later = 1; later < shares.size(); ++later) {
      for (size_t i = 0; i < later; ++i) shares[i]->table.TakeShared(shares[later]->table);
    }
    return shares;
  }
  ParallelFor(shares.size(), num_workers_,
              [&](size_t i, int) { std::exchange(shares[i], {})->WriteTo(*overflow, spilled); });
  Enqueue(overflow);
  return {};
}

void Grouper::Enqueue(const std::shared_ptr<GroupPartitions>& partitions) {
  for (size_t i = 0; i < GroupPartitions::kCount; ++i) {
    if (!partitions->empty(i)) waiting_.push_back({partitions, i});
  }
}

// Merges a partition on each thread. One that does not fit is divided, and waits again.
Grouper::Shares Grouper::MergeWaiting() {
  const size_t count = std::min<size_t>(waiting_.size(), MaxThreads());
  const size_t first = waiting_.size() - count;
  Shares shares(count);
  std::vector<std::shared_ptr<GroupPartitions>> overflows(count);
  ParallelFor(count, num_workers_, [&](size_t i, int) {
    const auto& [partitions, index] = waiting_[first + i];
    overflows[i] = std::make_shared<GroupPartitions>(layout_, partitions->level() + 1);
    partitions->Read(index,
                     [&](const GroupBatch& batch) { AddTo(shares[i], batch, *overflows[i]); });
    if (shares[i] == nullptr) return;
    shares[i]->table.Seal();
    if (!IsEmpty(*overflows[i])) std::exchange(shares[i], {})->WriteTo(*overflows[i], true);
  });
  waiting_.resize(first);
  for (const auto& overflow : overflows) Enqueue(overflow);
  std::erase(shares, nullptr);
  return shares;
}

bool Grouper::FinishSome(const std::function<void(int, GroupList)>& consume) {
  if (workers_.empty() && waiting_.empty()) return false;
  const Shares shares = workers_.empty() ? MergeWaiting() : MergeWorkers();
  std::vector<std::pair<size_t, uint32_t>> starts;
  for (size_t i = 0; i < shares.size(); ++i) {
    for (uint32_t first = 0; first < shares[i]->table.num_groups(); first += kListGroups) {
      starts.emplace_back(i, first);
    }
  }
  ParallelFor(starts.size(), num_workers_, [&](size_t task, int worker) {
    const auto [i, first] = starts[task];
    GroupList list{{shares[i], &shares[i]->table}};
    const uint32_t end = std::min(first + kListGroups, list.table->num_groups());
    list.groups.resize(end - first);
    list.groups.resize(list.table->ListGroups(first, end, list.groups.data()));
    if (!list.groups.empty()) consume(worker, std::move(list));
  });
  return true;
}

void Grouper::Drain(const std::function<void(int, std::span<const Vector>, uint32_t)>& consume) {
  const auto consume_list = [&](int worker, const GroupList& list) {
    std::vector<Vector> columns(layout_.width());
    for (size_t first = 0; first < list.groups.size(); first += kBatchRows) {
      CheckCancel();
      const size_t count = std::min<size_t>(list.groups.size() - first, kBatchRows);
      list.table->OutputStates({&list.groups[first], count}, columns);
      consume(worker, columns, static_cast<uint32_t>(count));
    }
  };
  while (FinishSome(consume_list)) {
  }
}

}  // namespace carbonlake::exec
