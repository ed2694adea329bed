// Writes the statistics of an add action.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/value.h"

namespace carbonlake::delta {

// What a file holds in one column: a top-level field, or one reached through structs only.
struct ColumnStats {
  ColumnPath path;
  // Exact, or at least true bounds, of any length. NULL if unknown or if every row is NULL.
  Value min;
  Value max;
  // Counts the rows in which an enclosing struct is NULL, too.
  std::optional<uint64_t> null_count;
  bool has_non_finite = false;  // A NaN or an infinity occurs, or may.
};

// The JSON for an add action's `stats`, keyed by physical names. `columns` may come in any order.
// Every bound written is a true one. Strings are cut, and timestamps rounded outward to
// milliseconds. Bounds that JSON or other engines cannot carry are left out: those of binaries,
// nested values, floats with NaN or infinity, and years outside 1 to 9999.
std::string FormatStats(const Schema& schema, uint64_t num_rows,
                        const std::vector<ColumnStats>& columns);

}  // namespace carbonlake::delta
