// Arithmetic, with PostgreSQL's results and errors. A NULL operand gives NULL and never an error.
#pragma once

#include "core/exec/wide_vector.h"

namespace carbonlake::exec {

// `op` is from kAdd to kModulo.
ExprPtr MakeArithmetic(Op op, const ExprPtr& a, const ExprPtr& b);

// `op` is from kAbs to kCeil. `digits` are those to keep after the point of a decimal.
ExprPtr MakeNumberFunction(Op op, const ExprPtr& input, int64_t digits);

// Runs an operator on two exact numbers, as integers, for a result of `type`.
Kernel ExactKernel(Op op, const Type& type);

[[noreturn]] void ThrowUnderflow();

}  // namespace carbonlake::exec
