// Groups batches on several threads, within the memory limit.
//
// Each thread fills a table of its own. A table that outgrows its share of memory is written to
// partitions in a temporary file, and each partition is later merged on its own, or divided again.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "core/exec/group_partitions.h"

namespace carbonlake::exec {

// What the groupers of one query share. Thread-safe.
struct GroupMemory {
  std::atomic<size_t> used_bytes = 0;
  std::atomic<size_t> num_tables = 0;
  std::atomic<uint64_t> spilled_bytes = 0;
};

// Finished groups of one table.
struct GroupList {
  std::shared_ptr<const GroupTable> table;
  std::vector<uint32_t> groups;
};

class Grouper {
 public:
  // `memory` outlives this and its lists. Worker numbers are below `num_workers`.
  Grouper(GroupLayout layout, int num_workers, GroupMemory* memory);
  Grouper(const Grouper&) = delete;
  Grouper& operator=(const Grouper&) = delete;
  ~Grouper();

  // No two threads use one worker number at once.
  void Add(int worker, const GroupBatch& batch);

  // Ends the adding, and calls `consume` on threads for some of the finished groups. False once it
  // has been called for each of them. Without keys there is always one group.
  bool FinishSome(const std::function<void(int worker, GroupList list)>& consume);

  // The same for all of them, as their keys and states.
  void Drain(
      const std::function<void(int worker, std::span<const Vector>, uint32_t rows)>& consume);

  const GroupLayout& layout() const { return layout_; }

 private:
  class Share;
  using Shares = std::vector<std::shared_ptr<Share>>;

  struct Waiting {
    std::shared_ptr<GroupPartitions> partitions;
    size_t index;
  };

  void AddTo(std::shared_ptr<Share>& share, const GroupBatch& batch, GroupPartitions& overflow);
  Shares MergeWorkers();
  void AbsorbSmall(Shares& shares) const;
  Shares MergeWaiting();
  void Enqueue(const std::shared_ptr<GroupPartitions>& partitions);

  const GroupLayout layout_;
  const int num_workers_;
  GroupMemory* const memory_;
  Shares workers_;  // Empty after the adding.
  std::shared_ptr<GroupPartitions> overflow_;
  std::vector<Waiting> waiting_;  // Last first, so that few files exist at once.
};

}  // namespace carbonlake::exec
