// An earlier version of a Delta table, seen from the current one.
#pragma once

#include <memory>

#include "core/table/delta_snapshot.h"

namespace carbonlake {

// Throws if a sample of the files shows that `past` was vacuumed.
void CheckNotVacuumed(const DeltaSnapshot& past, const DeltaSnapshot& current);

// The rows of `past` in the columns of `current`. Those added since are NULL. Throws if a column
// has changed its type.
std::shared_ptr<const DeltaSnapshot> AlignColumns(const std::shared_ptr<const DeltaSnapshot>& past,
                                                  const DeltaSnapshot& current);

// Throws unless all the files of `past` exist, and suit the partitioning and the constraints of
// `current`. The NOT NULL of a native table's columns is left for the host to check in the rows.
void CheckRestorable(const DeltaSnapshot& past, const DeltaSnapshot& current);

}  // namespace carbonlake
