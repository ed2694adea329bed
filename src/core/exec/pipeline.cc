#include "core/exec/pipeline.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/exec/blocklet_list.h"
#include "core/exec/filter.h"
#include "core/exec/join_run.h"

namespace carbonlake::exec {
namespace {

struct PipelineWorker {
  explicit PipelineWorker(const ScanSpec& scan) : filter(scan) {}

  Filter filter;
  ScanCounters counters;
};

void RunJoins(const PipelineSpec& spec, const BatchSink& sink, ScanCounters* counters) {
  JoinRun run(spec, kBlockletsPerWave);
  const JoinRun::Sink take_all = [&](int worker, Columns& columns, const Selection& rows) {
    sink(worker, columns, rows);
    return true;
  };
  while (run.Advance(take_all)) {
  }
  counters->Add(run.counters());
}

}  // namespace

void RunPipeline(const PipelineSpec& spec, const BatchSink& sink, ScanCounters* counters) {
  if (!spec.joins.empty()) return RunJoins(spec, sink, counters);
  std::vector<std::unique_ptr<PipelineWorker>> workers(MaxThreads());
  BlockletList list(spec.scan, counters);
  for (std::vector<BlockletRef> refs; !(refs = list.Next(kBlockletsPerWave)).empty();) {
    // Rows that lie far apart share fewer groups, which leaves less to merge. But remote ones are
    // fetched in order.
    const bool in_order =
        std::ranges::any_of(refs, [](const BlockletRef& ref) { return ref.prefetcher != nullptr; });
    const auto loop = in_order ? ParallelFor : ParallelForInStretches;
    loop(refs.size(), static_cast<int>(workers.size()), [&](size_t i, int number) {
      if (workers[number] == nullptr) workers[number] = std::make_unique<PipelineWorker>(spec.scan);
      PipelineWorker& worker = *workers[number];
      Blocklet blocklet(spec.scan, refs[i]);
      worker.filter.Run(blocklet, [&](const Selection& rows) { sink(number, blocklet, rows); });
      worker.counters.Add(blocklet.counters());
    });
  }
  for (const auto& worker : workers) {
    if (worker != nullptr) counters->Add(worker->counters);
  }
}

}  // namespace carbonlake::exec
