// Adding, dropping, renaming and retyping the columns of a table.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/delta/table_state.h"

namespace carbonlake::delta {

// The definition with `schema` for its columns, as cl_snapshot_redefine() describes. Its protocol
// is unchanged: the commit adds the features. Throws, naming the column, if the schema cannot be
// Delta's, or if the partitioning or a constraint in the log needs a column that changes.
std::shared_ptr<const TableDefinition> ChangeColumns(const TableDefinition& before, Schema schema,
                                                     std::span<const int> origins,
                                                     std::string_view table_key);

// Spark's name for the operation that leads from one schema to the other.
std::string_view ColumnOperation(const Schema& before, const Schema& after);

}  // namespace carbonlake::delta
