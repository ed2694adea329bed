// The two kinds of query: rows, and aggregates.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

// Yields its result batch by batch. One thread calls it; it uses others only during a call. After
// an exception it can only be destroyed.
class Query {
 public:
  virtual ~Query() = default;

  // Moves to the next batch, and returns its rows: 0 at the end.
  virtual uint32_t Next() = 0;

  // An output of the present batch, flat or coded.
  virtual const Vector& Output(int index) = 0;

  virtual ScanCounters counters() const = 0;
};

// Output i is the scan's column i, which is read only if it is asked for. The output after the last
// column is the rows' ids.
std::unique_ptr<Query> MakeRowQuery(ScanSpec spec);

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

struct SortKey {
  int output;
  bool descending;
  bool nulls_first;
};

struct AggregateSpec {
  std::vector<ExprPtr> keys;
  std::vector<Aggregate> aggregates;

  // Lets the query leave out any group that `limit` others precede in this order. It does not sort.
  std::vector<SortKey> order;
  uint64_t limit = 0;
};

// The outputs are the keys and then the aggregates.
std::unique_ptr<Query> MakeAggregateQuery(ScanSpec scan, AggregateSpec spec);

}  // namespace carbonlake::exec
