// Decides whether a pre-aggregate can answer a query, and how.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/exec/group_table.h"

namespace carbonlake::exec {

// A query over a pre-aggregate's groups. Their columns are its keys, and then its states.
struct Cover {
  static constexpr int kFromKeys = -1;

  ExprPtr filter;
  std::vector<ExprPtr> keys;
  std::vector<Aggregate> aggregates;  // Only those that are computed from keys have inputs.
  std::vector<int> state_columns;     // By aggregate.
};

// A pre-aggregate for these keys and aggregates. It also keeps the counts that averages need, and
// has each DISTINCT aggregate's input as a key.
Preaggregate MakePreaggregate(std::vector<ExprPtr> keys, const std::vector<Aggregate>& aggregates);

// Nothing unless the filter and the keys follow from the pre-aggregate's keys, and each aggregate
// is kept in it or, if repeated values do not matter to it, follows from those keys too.
std::optional<Cover> FindCover(const Preaggregate& stored, const ExprPtr& filter,
                               const AggregateSpec& spec);

// Gives `add` the partial groups that some stored batches contribute to the query.
void ApplyCover(const Preaggregate& stored, const Cover& cover, std::string_view batches,
                const GroupSink& add);

}  // namespace carbonlake::exec
