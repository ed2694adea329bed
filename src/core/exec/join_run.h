// Runs a pipeline that has joins.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/exec/blocklet_list.h"
#include "core/exec/join_worker.h"

namespace carbonlake::exec {

// Hands out waves of tasks: first the scan's blocklets, and then, join by join, whatever each has
// put off, which is its partitions and the rows that it returns last. One thread calls it.
class JoinRun {
 public:
  // As a BatchSink, but returning false makes that worker pause.
  using Sink = std::function<bool(int worker, Columns& columns, const Selection& rows)>;

  // `spec` outlives the run. The first wave has at most this many blocklets, and later ones more.
  JoinRun(const PipelineSpec& spec, size_t first_wave);

  // Works until every worker has paused or the wave ends. False if nothing was left to do.
  bool Advance(const Sink& sink);

  size_t num_workers() const { return workers_.size(); }
  ScanCounters counters() const;

 private:
  // A partition of both sides of the present join.
  struct Partition {
    std::shared_ptr<const JoinBuild> build;
    std::shared_ptr<const JoinPartitions> probe;
    int number;
  };

  void FindCarriedColumns();
  void StartScan();
  bool AddRuntimeFilters();
  void SetStage(size_t join, std::shared_ptr<const JoinBuild> build);
  bool NextWave();
  bool ListBlocklets();
  void NextStage();
  void FinishStage();
  void OpenPartition();
  void Work(size_t number, const Sink& sink);

  JoinWork work_;
  ScanCounters counters_;
  std::optional<BlockletList> blocklets_;
  size_t wave_size_;
  std::vector<std::unique_ptr<JoinWorker>> workers_;
  std::vector<JoinTask> tasks_;
  std::atomic<size_t> next_task_ = 0;
  std::atomic<bool> failed_ = false;

  std::optional<size_t> bucketed_join_;  // The scan, and the joins up to it, run in rounds.
  uint32_t round_ = 0;

  size_t join_ = 0;  // All rows have passed the joins before this one.
  bool stage_finished_ = false;
  std::vector<Partition> partitions_;
  std::shared_ptr<const JoinPartitions> reading_;
};

}  // namespace carbonlake::exec
