// Tests of flat vectors. Each writes the ascending positions at which the test's result is `truth`,
// which leaves out NULLs either way, and returns their number.
#pragma once

#include "core/base/vector.h"
#include "core/exec/expr.h"
#include "core/exec/value_set.h"

namespace carbonlake::exec {

uint32_t SelectRange(const Vector& in, const Range& range, bool truth, uint32_t* positions);

uint32_t SelectIn(const Vector& in, const ValueSet& set, bool truth, uint32_t* positions);

uint32_t SelectLike(const Vector& in, const LikePattern& pattern, bool truth, uint32_t* positions);

// `op` is kEqual or kLess. The vectors are of one kind.
uint32_t SelectComparison(Op op, const Vector& a, const Vector& b, bool truth, uint32_t* positions);

}  // namespace carbonlake::exec
