// One thread's share of a pipeline with joins.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "core/exec/filter.h"
#include "core/exec/join_build.h"
#include "core/exec/join_step.h"

namespace carbonlake::exec {

// Rows that reached a join while its build side was in partitions.
struct SpilledRows {
  const JoinPartitions* file;
  JoinPartitions::Block block;
};

// Rows with so many matches that they are shared among the threads.
struct HeavyRows {
  std::shared_ptr<const OwnedBatch> batch;
  Selection rows;
};

// A batch of the rows of a join's table, for those that come out after all probing.
struct LeftoverRows {
  uint32_t first;
};

struct JoinTask {
  size_t join;  // Where the rows enter.
  std::variant<BlockletRef, SpilledRows, HeavyRows, LeftoverRows> rows;
};

// What a join works with at present. It changes only while no worker has a task.
struct JoinStage {
  std::vector<int> carried;  // The input's columns that this join, or anything after it, reads.
  std::shared_ptr<const JoinBuild> build;
  std::vector<std::atomic<uint8_t>> marks;
  std::shared_ptr<JoinPartitions> spilled;  // Takes the input if the build side is in partitions.
};

// What the workers of one pipeline share.
struct JoinWork {
  const PipelineSpec& spec;
  ScanSpec scan;  // With the joins' runtime filters.
  std::vector<JoinStage> stages;

  std::mutex mutex;  // For the rest.
  std::vector<JoinTask> heavy;
  size_t heavy_bytes = 0;
};

Kind ColumnKind(const PipelineSpec& spec, int column);

class JoinWorker {
 public:
  // `work` outlives the worker.
  explicit JoinWorker(JoinWork& work);
  ~JoinWorker();

  // Call it whenever a stage has changed.
  void Attach(size_t join);

  // Call it whenever the scan has changed.
  void ForgetFilter() { filter_.reset(); }

  void Begin(const JoinTask& task);

  // The columns and rows of the task's next batch, after all joins. Null at the end of the task.
  Columns* Next(Selection* rows);

  bool busy() const { return input_ != nullptr; }
  ScanCounters counters() const;

 private:
  void BeginBlocklet(const BlockletRef& ref);
  void BeginBatch(std::shared_ptr<const OwnedBatch> batch, const Selection& rows);
  void EndTask();
  void Enter(size_t join, Columns& columns, const Selection& rows);
  bool Share(size_t join, Columns& columns, const Selection& rows);

  JoinWork& work_;
  std::unique_ptr<Filter> filter_;
  std::vector<std::unique_ptr<JoinStep>> steps_;
  ScanCounters counters_;

  // The task in hand.
  size_t first_join_ = 0;
  bool was_shared_ = false;
  std::unique_ptr<Blocklet> blocklet_;
  std::shared_ptr<const OwnedBatch> batch_;
  std::unique_ptr<Columns> input_;
  std::vector<Selection> selections_;  // Of the input, last first.
  std::vector<uint32_t> offsets_;
  std::vector<size_t> open_;  // The joins that have more rows to give.
};

}  // namespace carbonlake::exec
