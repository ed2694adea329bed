#pragma once

#include <string>
#include <vector>

#include "core/delta/log_segment.h"
#include "core/delta/table_state.h"
#include "core/delta/tombstone.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// The part of a version's state that says nothing about its rows. Queries never need it, so it is
// replayed on its own.
struct RetainedActions {
  std::vector<Tombstone> tombstones;  // Those that have not expired.
  // Each application's last transaction, and domain metadata, as one JSON action each.
  std::vector<std::string> others;
};

// `state` is that of `segment`.
RetainedActions ReadRetainedActions(const Location& table, const LogSegment& segment,
                                    const TableState& state, int64_t now_millis);

}  // namespace carbonlake::delta
