// Decides from bounds alone what a filter can say about a set of rows.
#pragma once

#include <span>
#include <vector>

#include "core/base/value.h"
#include "core/exec/expr.h"

namespace carbonlake::exec {

// What is known of one column. It borrows its ends, which are null where unknown.
struct Interval {
  Interval() = default;
  explicit Interval(const Bounds& bounds);

  const Value* min = nullptr;
  const Value* max = nullptr;
  bool min_open = false;  // The end itself does not occur.
  bool max_open = false;
  bool may_have_null = true;
  bool may_have_value = true;
  bool may_have_nan = true;  // Besides the values between the ends.
};

// The results that a boolean expression may have.
struct Outcomes {
  bool may_be_true = true;
  bool may_be_false = true;
  bool may_be_null = true;

  bool always_true() const { return !may_be_false && !may_be_null; }
};

// `columns` is indexed by the query's column numbers.
Outcomes Predict(const Expr& expr, std::span<const Interval> columns);

// Whether some row may pass all of `conditions`.
bool MayAllHold(std::span<const ExprPtr> conditions, std::span<const Interval> columns);

// Whether `conditions` may pass a row whose sort key lies from `start` to `end`, with NULLs last.
// `key_columns` has the query's column number for each part of the key, or -1. `columns` is changed
// and then restored.
bool MayMatchKeys(std::span<const ExprPtr> conditions, std::span<const int> key_columns,
                  const std::vector<Value>& start, const std::vector<Value>& end,
                  std::span<Interval> columns);

}  // namespace carbonlake::exec
