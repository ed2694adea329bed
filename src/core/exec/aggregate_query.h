#pragma once

#include <memory>

#include "core/exec/aggregate_spec.h"
#include "core/exec/pipeline.h"
#include "core/exec/query.h"

namespace carbonlake::exec {

// Reads its input once, in the first call of Next().
std::unique_ptr<Query> MakeAggregateQuery(PipelineSpec input, AggregateSpec spec);

// Reads the input of `part` into the groups of `whole`. Both come from MakeAggregateQuery(), with
// keys and aggregates that are alike, and neither has been read from. `part` can then only be
// counted.
void AbsorbAggregateQuery(Query& whole, Query& part);

}  // namespace carbonlake::exec
