// Reads and extends a table's _delta_log folder.
#pragma once

#include <string_view>

#include "core/delta/log_segment.h"
#include "core/delta/table_state.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// The table at `segment.version`. With a `base`, which is an earlier state of the same log, reads
// only the commits after it.
TableState ReadState(const Location& table, const LogSegment& segment, const TableState* base);

// Puts a commit in the log, durably. Succeeds if it is there with the same bytes, and throws
// kConflict if it is there with others. Ignores cancellation.
void PublishCommit(const Location& table, int64_t version, std::string_view actions);

// Whether a log file has exactly these bytes.
bool HoldsCommit(ObjectStore& store, const ObjectInfo& object, std::string_view actions);

// The text of a JSON file, unless it is too large to parse.
std::string ReadLogFile(ObjectStore& store, const ObjectInfo& object);

// A file of the segment, as its listing has it or else as StatLogFile() does.
ObjectInfo LocateLogFile(ObjectStore& store, const LogSegment& segment, const std::string& key);

// Throws kNotFound if a file that the log needs is not there.
ObjectInfo StatLogFile(ObjectStore& store, const std::string& key);

}  // namespace carbonlake::delta
