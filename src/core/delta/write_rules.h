// What a table's metadata asks of those who write to it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/delta/table_state.h"

namespace carbonlake::delta {

// A condition on each new row, which the host evaluates.
struct Rule {
  enum class Kind { kCheck, kInvariant, kGenerated };  // In the order of cl_rule_kind.

  Kind kind = Kind::kCheck;
  std::string name;        // Of the constraint, or else of the column.
  int field = -1;          // The top-level field that it is declared in.
  std::string expression;  // In Spark's SQL.

  bool operator==(const Rule& other) const = default;
};

// Throws kUnsupported, naming the feature, unless we can append to the table and, if
// `removes_rows`, delete from it. Returns the rules that new rows must obey.
std::vector<Rule> CheckWritable(const TableDefinition& table, bool removes_rows,
                                std::string_view table_key);

}  // namespace carbonlake::delta
