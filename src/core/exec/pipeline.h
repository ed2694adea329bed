// Pushes a scan's surviving rows, on threads, into whatever aggregates them.
#pragma once

#include <functional>

#include "core/exec/evaluator.h"
#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

struct PipelineSpec {
  ScanSpec scan;
};

// Takes a batch, which is not empty and lasts for the call. `worker` is below MaxThreads(), and no
// two threads have the same.
using BatchSink = std::function<void(int worker, Columns& columns, const Selection& rows)>;

// Gives `sink` every row once, in no order. Adds what it reads to `counters`.
void RunPipeline(const PipelineSpec& spec, const BatchSink& sink, ScanCounters* counters);

}  // namespace carbonlake::exec
