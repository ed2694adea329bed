#pragma once

#include <memory>
#include <vector>

#include "core/exec/pipeline.h"
#include "core/exec/query.h"

namespace carbonlake::exec {

// In the order of cl_aggregate.
enum class AggregateFunction { kCount, kCountDistinct, kSum, kMin, kMax };

struct Aggregate {
  AggregateFunction function;
  ExprPtr input;  // Null for count(*).

  bool operator==(const Aggregate&) const = default;
};

// A sum of exact numbers is a decimal, or, if that could overflow, its digits as a string, with no
// point.
Type ResultType(const Aggregate& aggregate);

struct AggregateSpec {
  std::vector<ExprPtr> keys;
  std::vector<Aggregate> aggregates;

  // Lets the query leave out any group that `limit` others precede in this order. It does not sort.
  std::vector<SortKey> order;
  uint64_t limit = 0;
};

// The outputs are the keys and then the aggregates.
std::unique_ptr<Query> MakeAggregateQuery(PipelineSpec input, AggregateSpec spec);

}  // namespace carbonlake::exec
