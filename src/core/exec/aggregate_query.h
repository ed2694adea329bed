#pragma once

#include <memory>

#include "core/exec/aggregate_spec.h"
#include "core/exec/pipeline.h"
#include "core/exec/query.h"

namespace carbonlake::exec {

// Reads its input once, in the first call of Next().
std::unique_ptr<Query> MakeAggregateQuery(PipelineSpec input, AggregateSpec spec);

}  // namespace carbonlake::exec
