#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/conditions.h"

namespace carbonlake::exec {

// When a scan reads the columns that its filter does not.
enum class Outputs {
  kWithFilter,   // Batch by batch, so they are fetched for all rows that may pass.
  kAfterFilter,  // Once whole blocklets are filtered, so they are fetched early only if most pass.
};

// The most that a scan asks of a store ahead of what it reads.
uint64_t PrefetchWindowBytes();

// The columns that a scan is likely to read for the rows that pass.
std::vector<int> LikelyOutputs(const ScanSpec& spec);

// Keeps a remote store some blocklets ahead of a scan. Thread-safe.
class Prefetcher {
 public:
  // `spec` outlives all calls. A scan for the top rows reads only `top_column` besides its
  // filter's.
  Prefetcher(const ScanSpec& spec, Outputs outputs, std::optional<int> top_column);

  // Puts a blocklet at the end of the queue, and returns its turn.
  size_t Add(const BlockletRef& ref);

  // Says that the scan has come to a turn.
  void Reach(size_t turn, ScanCounters* counters);

  // Says that a column was read, though no conjunct in doubt has it.
  void Notice(int column, parquet::ReadCounters* counters);

 private:
  struct Waiting {
    BlockletRef ref;
    uint64_t asked_bytes = 0;
  };

  void StartNext(ScanCounters* counters);

  const ScanSpec& spec_;
  const bool with_filter_;  // Whether `outputs_` are wanted for every row that may pass.
  std::mutex mutex_;
  std::vector<int> outputs_;
  std::deque<Waiting> queue_;
  size_t first_turn_ = 0;
  size_t num_started_ = 0;    // At the queue's front.
  uint64_t asked_bytes_ = 0;  // For those.
};

}  // namespace carbonlake::exec
