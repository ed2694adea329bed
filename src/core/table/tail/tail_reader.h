// Gathers the rows of a streaming table's tail for one source. carbonlake/tail.h has the contract.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/table/tail/tail_block.h"

namespace carbonlake {

// Blocks are cut by the rows alone, from the first on. The cache holds those at the start that lie
// wholly before a settled position. Rows beyond a quarter of the memory limit spill. All instances
// are used by one thread.
class TailReader {
 public:
  TailReader(TailColumns columns, std::string_view table, std::string generation, int64_t settled);

  int64_t first_wanted() const { return first_wanted_; }

  void Append(int64_t position, uint64_t id, std::string_view stored);
  void AddTo(Source* source);

 private:
  struct Cached;

  void CloseBlock();

  const std::string cache_key_;
  const int64_t settled_;
  std::shared_ptr<const TailColumns> columns_;
  std::shared_ptr<Cached> cached_;  // Null if the cache is not used.
  int64_t first_wanted_ = 0;

  std::vector<std::shared_ptr<const TailBlock>> blocks_;
  size_t memory_bytes_ = 0;
  std::shared_ptr<TailBlock> open_;
  std::shared_ptr<SpillFile> spill_file_;
};

}  // namespace carbonlake
