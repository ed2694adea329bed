#pragma once

#include <string>
#include <vector>

#include "core/delta/log_segment.h"
#include "core/delta/table_state.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// The part of a version's state that says nothing about its rows, as one JSON action each: the
// tombstones that have not expired, each application's last transaction, and domain metadata.
// Queries never need these, so they are replayed on their own. `state` is that of `segment`.
std::vector<std::string> ReadRetainedActions(const Location& table, const LogSegment& segment,
                                             const TableState& state, int64_t now_millis);

}  // namespace carbonlake::delta
