// The two ends for a pipeline's rows other than an aggregate: the host, and another join.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/join_build.h"
#include "core/exec/pipeline.h"
#include "core/exec/query.h"

namespace carbonlake::exec {

// The pipeline has a join. Output i is its column `outputs[i]`.
std::unique_ptr<Query> MakeJoinQuery(PipelineSpec spec);

// Runs `input` to its end. `values` are the layout's keys and columns, over those of `input`.
std::shared_ptr<const JoinBuild> BuildFromPipeline(const BuildLayout& layout, PipelineSpec input,
                                                   const std::vector<ExprPtr>& values,
                                                   ScanCounters* counters);

}  // namespace carbonlake::exec
