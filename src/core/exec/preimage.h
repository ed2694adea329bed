// Turns a range of a function's results into a range of the column that it reads.
#pragma once

#include <optional>

#include "core/exec/expr.h"

namespace carbonlake::exec {

struct Preimage {
  ExprPtr column;
  Range range;        // Holds each value whose result lies in the given range.
  bool exact = true;  // And no other value, except those on which the function fails.
  Range domain;       // Of a fallible function: the values on which it does not fail.
};

// Nothing unless `function` is a chain of functions that keep, or nearly keep, a column's order.
std::optional<Preimage> FindPreimage(const ExprPtr& function, const Range& range);

}  // namespace carbonlake::exec
