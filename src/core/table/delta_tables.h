// Finds the snapshots of Delta tables, and remembers the recent ones so that a later version costs
// only its new commits. Thread-safe.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/table/delta_snapshot.h"

namespace carbonlake {

// A table whose truth is its log, at `version` or the newest if that is negative. Null if there is
// no _delta_log folder. Never stale, even if the table was replaced by another.
std::shared_ptr<const DeltaSnapshot> OpenDeltaTable(const Location& table, int64_t version);

// The commits of a native table come from PostgreSQL instead.
//
// The newest cached snapshot that is not after `version`, or null.
std::shared_ptr<const DeltaSnapshot> FindNativeSnapshot(std::string_view table_uuid,
                                                        const Location& table, int64_t version);

// Applies committed versions, in order, to `base`, which is null when the first is version 0.
std::shared_ptr<const DeltaSnapshot> AdvanceNativeSnapshot(
    std::string_view table_uuid, const Location& table, const DeltaSnapshot* base,
    std::span<const std::string_view> commits);

}  // namespace carbonlake
