#pragma once

#include <memory>
#include <vector>

#include "core/table/delta_snapshot.h"

namespace carbonlake {

struct RowDifference {
  std::shared_ptr<const DeltaSnapshot> deleted;
  std::shared_ptr<const DeltaSnapshot> inserted;
};

// The difference of two versions as multisets of rows, so that a row which merely moved to another
// file is no change. They have one schema, of which `fields` are compared. Reads only the files
// that differ, and those several times if they have more rows than fit the memory limit.
RowDifference CompareRows(const DeltaSnapshot& before, const DeltaSnapshot& after,
                          const std::vector<int>& fields);

}  // namespace carbonlake
