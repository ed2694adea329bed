// What an aggregation computes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/exec/expr.h"
#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

// In the order of cl_aggregate.
enum class AggregateFunction {
  kCount,
  kSum,
  kMin,
  kMax,
  kSquares,  // Of exact numbers, the sum of their squares. Of floats, that of their deviations'.
};

struct Aggregate {
  AggregateFunction function;
  ExprPtr input;  // Null for count(*).
  bool distinct = false;
  std::string locale;  // The C library's, to order text by. Empty means by bytes.

  bool operator==(const Aggregate&) const = default;
};

// A sum of integers of up to 32 bits is a 64-bit one. Any other exact sum is a decimal or, if that
// could overflow, binary: its unscaled value, little-endian, in two's complement.
Type ResultType(const Aggregate& aggregate);

// A column for the expressions that are computed on groups.
struct OutputColumn {
  int output;

  // If set, the column is a double that is within kEstimateError of the output, which has `scale`,
  // divided by output `divisor`, unless that is negative.
  bool estimate = false;
  int divisor = -1;
  int scale = 0;
};

inline constexpr double kEstimateError = 1e-13;  // Relative.

// What a query does about a data file that has no partial groups yet. In the order of cl_upkeep.
enum class Upkeep { kReadOnly, kBuild, kBuildOrFail };

// Partial groups that are kept for each data file. The expressions are over the scan's columns.
struct Preaggregate {
  std::vector<ExprPtr> keys;
  std::vector<Aggregate> aggregates;  // None is DISTINCT.
  std::string folder;
  Upkeep upkeep = Upkeep::kReadOnly;
};

struct AggregateSpec {
  // The outputs are the keys, then the number of the grouping set if there are any, and then the
  // aggregates.
  std::vector<ExprPtr> keys;
  std::vector<uint64_t> grouping_sets;  // Bit i stands for key i. The other keys are NULL.
  std::vector<Aggregate> aggregates;

  std::vector<OutputColumn> group_columns;
  ExprPtr having;  // Null keeps every group.

  // Lets the query leave out any group that `limit` others precede in this order, whose outputs
  // index `sort_values`. It does not sort.
  std::vector<ExprPtr> sort_values;
  std::vector<SortKey> order;
  uint64_t limit = 0;

  std::optional<Preaggregate> preaggregate;  // Used if it covers the query.

  size_t first_aggregate() const { return keys.size() + (grouping_sets.empty() ? 0 : 1); }
};

}  // namespace carbonlake::exec
