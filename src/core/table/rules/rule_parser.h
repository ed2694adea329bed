// Reads the Spark SQL of a Delta table's CHECK constraints, invariants and generated columns. It
// comes from the log, so it is never run as SQL. docs/foreign-writes.md lists what is understood.
#pragma once

#include <string_view>

#include "core/table/rules/rule_expr.h"

namespace carbonlake::rules {

// Each gives a boolean term, which must be true of every row. For anything that is not understood
// they throw kUnsupported, whose message is a sentence.
Term ParseCondition(std::string_view text, const Schema& schema);
Term ParseGeneration(std::string_view text, const Schema& schema, int field);

}  // namespace carbonlake::rules
