// Expressions whose result is one of their operands.
#pragma once

#include "core/exec/expr.h"

namespace carbonlake::exec {

// `op` is from kCase to kLeast.
ExprPtr MakeChoice(Op op, std::vector<ExprPtr> args);

}  // namespace carbonlake::exec
