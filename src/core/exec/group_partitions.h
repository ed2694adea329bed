// Partial groups that wait to be merged, divided by their keys' hashes.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/memory.h"
#include "core/exec/group_table.h"
#include "core/store/spill_file.h"

namespace carbonlake::exec {

// Any threads may write at once. After that, any may read different partitions at once.
class GroupPartitions {
 public:
  static constexpr int kBits = 6;
  static constexpr size_t kCount = size_t{1} << kBits;
  static constexpr int kMaxLevel = 64 / kBits - 1;

  // Each level divides by other bits, so it can divide a partition of the level before it. `layout`
  // outlives this.
  GroupPartitions(const GroupLayout& layout, int level) : layout_(layout), level_(level) {}

  // Copies a sealed table's groups to a temporary file, or else to memory. Returns their bytes.
  uint64_t Write(const GroupTable& table, bool to_file);

  // Gives up a partition's batches.
  void Read(size_t partition, const GroupSink& consume);

  bool empty(size_t partition) const { return blocks_[partition].empty(); }
  int level() const { return level_; }

 private:
  struct Block {
    std::string bytes;  // Empty if they are in the file.
    uint64_t offset_bytes = 0;
    size_t size_bytes = 0;
  };

  std::array<std::vector<uint32_t>, kCount> Divide(const GroupTable& table, uint32_t begin,
                                                   uint32_t end) const;
  void Store(size_t partition, const std::string& bytes, bool to_file);
  SpillFile& file();

  const GroupLayout& layout_;
  const int level_;
  std::mutex mutex_;
  std::unique_ptr<SpillFile> file_;
  std::array<std::vector<Block>, kCount> blocks_;
  MemoryReservation reservation_;
};

}  // namespace carbonlake::exec
