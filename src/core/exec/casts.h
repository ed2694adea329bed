// Conversions between types. MakeCast() is declared in expr.h.
#pragma once

#include "core/exec/expr.h"

namespace carbonlake::exec {

// The type that holds the values of both.
Type CommonType(const Type& a, const Type& b);

// Looks through casts that leave each value's representation as it is.
ExprPtr WithoutWidening(ExprPtr expr);

}  // namespace carbonlake::exec
