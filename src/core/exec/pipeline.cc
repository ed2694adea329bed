#include "core/exec/pipeline.h"

#include "core/base/threads.h"
#include "core/exec/blocklet_list.h"
#include "core/exec/filter.h"

namespace carbonlake::exec {
namespace {

// Bounds the footers that are held at once.
constexpr size_t kBlockletsPerWave = 1024;

struct PipelineWorker {
  explicit PipelineWorker(const ScanSpec& scan) : filter(scan) {}

  Filter filter;
  ScanCounters counters;
};

}  // namespace

void RunPipeline(const PipelineSpec& spec, const BatchSink& sink, ScanCounters* counters) {
  std::vector<std::unique_ptr<PipelineWorker>> workers(MaxThreads());
  BlockletList list(spec.scan, counters);
  for (std::vector<BlockletRef> refs; !(refs = list.Next(kBlockletsPerWave)).empty();) {
    ParallelFor(refs.size(), static_cast<int>(workers.size()), [&](size_t i, int number) {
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
