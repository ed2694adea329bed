// One side of a join in a temporary file, divided by the hashes of its keys.
#pragma once

#include <array>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/memory.h"
#include "core/exec/owned_batch.h"
#include "core/store/spill_file.h"

namespace carbonlake::exec {

// Any threads add rows, one then calls Finish(), and from there on any may read.
class JoinPartitions {
 public:
  static constexpr int kBits = 5;
  static constexpr int kCount = 1 << kBits;

  struct Block {
    uint64_t offset_bytes;
    uint64_t size_bytes;
    uint32_t num_rows;
  };

  // Each level divides a partition of the one before it, by further bits of the hashes.
  JoinPartitions(std::vector<Kind> kinds, int level);

  void Add(const OwnedBatch& batch, const uint64_t* hashes);
  void Finish();

  const std::vector<Block>& blocks(int partition) const { return partitions_[partition].blocks; }
  OwnedBatch Read(const Block& block) const;

  int level() const { return level_; }
  uint64_t size_bytes() const { return file_.size_bytes(); }

 private:
  struct Partition {
    std::vector<Block> blocks;
    std::string waiting;
    uint32_t waiting_rows = 0;
  };

  void Flush(Partition& partition);

  const std::vector<Kind> kinds_;
  const int level_;
  SpillFile file_;
  std::mutex mutex_;
  std::array<Partition, kCount> partitions_;
  MemoryReservation reservation_;
};

}  // namespace carbonlake::exec
