// Pushes a scan's surviving rows, on threads, through joins and into whatever aggregates them.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "core/exec/evaluator.h"
#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

class BucketedBuild;
class JoinBuild;

// Bounds the footers that are held at once.
inline constexpr size_t kBlockletsPerWave = 1024;

// With joins, a pipeline has columns beyond those of its scan: the scanned rows' ids, and after
// them the build sides' columns.
inline constexpr int kRowIdColumn = 1 << 20;

// What a join did.
struct JoinCounters {
  std::atomic<uint64_t> rows_in = 0;
  std::atomic<uint64_t> rows_out = 0;
  std::atomic<uint64_t> shared_tasks = 0;  // Slices of work that many matches gave other threads.
  uint64_t build_rows = 0;
  uint64_t memory_bytes = 0;  // The most that a table took.
  uint64_t spilled_bytes = 0;
  uint64_t bucket_rounds = 0;
  uint64_t listed_keys = 0;  // These two pruned the scan.
  uint64_t key_ranges = 0;
};

struct JoinSpec {
  std::shared_ptr<const JoinBuild> build;
  std::shared_ptr<BucketedBuild> buckets;  // If set, `build` is empty, and gives only the layout.
  std::vector<ExprPtr> keys;               // Of the same kinds and scales as the build side's.
  int first_column = 0;                    // The number of the build side's first column.
  ExprPtr condition;                       // What else a match needs, or null.
  ExprPtr filter;                          // For the join's result, or null.
  uint64_t max_listed_keys = 0;
  std::shared_ptr<JoinCounters> counters;
};

struct PipelineSpec {
  ScanSpec scan;
  std::vector<JoinSpec> joins;
  std::vector<int> outputs;  // With joins, the only columns that may be read from the result.
};

// Takes a batch, which is not empty and lasts for the call. `worker` is below MaxThreads(), and no
// two threads have the same.
using BatchSink = std::function<void(int worker, Columns& columns, const Selection& rows)>;

// Gives `sink` every row once, in no order. Adds what it reads to `counters`.
void RunPipeline(const PipelineSpec& spec, const BatchSink& sink, ScanCounters* counters);

}  // namespace carbonlake::exec
