// Collects a join's build side: into a table if it fits memory, and otherwise into partitions.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/exec/join_partitions.h"
#include "core/exec/join_table.h"

namespace carbonlake::exec {

// Any threads add rows, and one then calls Finish(). From there on it is immutable.
class JoinBuild {
 public:
  explicit JoinBuild(BuildLayout layout) : JoinBuild(std::move(layout), 0) {}

  // The batch is as JoinTable takes them.
  void Add(OwnedBatch batch);
  void Finish();

  const BuildLayout& layout() const { return layout_; }

  // Rows with a NULL key count only if the join returns them.
  uint64_t num_rows() const { return num_rows_; }

  // Whether some row has a key without a NULL.
  bool can_match() const { return !IsNull(ranges_[0].low); }

  // One of these is null.
  const JoinTable* table() const { return table_.get(); }
  const JoinPartitions* partitions() const { return partitions_.get(); }

  // Reads one of the partitions back. It is divided again if it is still too large.
  std::unique_ptr<JoinBuild> Load(int partition) const;

  // A condition that `input` passes if it equals that key of some row: a list of up to
  // `max_listed` values, or else their range. Needs can_match().
  ExprPtr KeyFilter(int key, const ExprPtr& input, uint64_t max_listed) const;

 private:
  JoinBuild(BuildLayout layout, int level);

  bool ShouldSpill() const;
  void Spill(const OwnedBatch& batch);

  const BuildLayout layout_;
  const int level_;
  std::mutex mutex_;
  uint64_t num_rows_ = 0;
  std::vector<Range> ranges_;  // Of each key.
  std::vector<OwnedBatch> batches_;
  MemoryReservation reservation_;
  std::unique_ptr<JoinTable> table_;
  std::unique_ptr<JoinPartitions> partitions_;
};

}  // namespace carbonlake::exec
