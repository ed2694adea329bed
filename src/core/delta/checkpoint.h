#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/delta/actions.h"
#include "core/delta/tombstone.h"
#include "core/store/object_store.h"

namespace carbonlake::delta {

// Reads the Parquet files of a checkpoint, or its sidecars, in pieces and on threads. Tombstones
// are left out, since they say nothing about the table's rows. Damage throws kCorrupt, naming the
// file.
std::vector<Actions> ReadParquetCheckpoint(const std::shared_ptr<ObjectStore>& store,
                                           const std::vector<ObjectInfo>& objects);

// Calls visit(action) for the transactions, domains and sidecars in one such file, and
// `visit_tombstone`, if there is one, for the rest of what is left out above.
void VisitRetainedActions(const std::shared_ptr<ObjectStore>& store, const ObjectInfo& object,
                          const std::function<void(const Json&)>& visit,
                          const std::function<void(Tombstone)>& visit_tombstone = nullptr);

}  // namespace carbonlake::delta
