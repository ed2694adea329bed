#pragma once

#include "core/table/delta_snapshot.h"

namespace carbonlake {

// Whether a data file stores a column, or a field of a struct, that the table no longer has. May
// read its footer. Thread-safe.
bool HoldsDroppedColumns(const DeltaSnapshot& snapshot, size_t file);

}  // namespace carbonlake
