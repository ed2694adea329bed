// PostgreSQL's numeric, as decimals whose types are wide enough for any result. A numeric also has
// a display scale, which may vary by row: Expr::display_scale then computes it.
#pragma once

#include "core/exec/expr.h"

namespace carbonlake::exec {

inline bool IsExactNumber(const Type& type) {
  return type.integer() || type.id == TypeId::kDecimal;
}

// The digits before the point that an integer or decimal may have.
int WholeDigits(const Type& type);

// Refuses more than 75 digits.
Type DecimalOf(int whole_digits, int scale);

// An integer expression. Its value means nothing where `number` is NULL.
ExprPtr DisplayScale(const ExprPtr& number);

// `op` is from kAdd to kModulo. The result needs FinishExpr().
Expr DecimalArithmetic(Op op, const ExprPtr& a, const ExprPtr& b);

// `op` is from kRound to kCeil. Keeps `digits` after the point, which may be negative.
ExprPtr MakeRounded(Op op, const ExprPtr& input, int64_t digits);

// A number as expressions of at most 38 digits, for summing. They are NULL in the same rows.
struct NumericParts {
  ExprPtr low;            // At the number's scale.
  ExprPtr high;           // Counts units of 2^126 of the last digit. Null if `low` is all.
  ExprPtr display_scale;  // Null if it is always the number's scale.
};

NumericParts SplitNumeric(const ExprPtr& number);

}  // namespace carbonlake::exec
