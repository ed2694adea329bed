#pragma once

#include "core/exec/expr.h"

namespace carbonlake::exec {

// The cast of text to an integer `type`. With `extended`, as from PostgreSQL 16, the digits may
// have underscores between them and a prefix of 0x, 0o or 0b.
ExprPtr MakeParseInteger(const ExprPtr& text, const Type& type, bool extended);

}  // namespace carbonlake::exec
