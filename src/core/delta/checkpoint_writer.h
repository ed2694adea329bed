#pragma once

#include <cstdint>

#include "core/delta/table_state.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// Whether `version`, at which the table has `num_files`, may be one to write a checkpoint of.
bool IsCheckpointDue(const Metadata& metadata, int64_t version, int64_t num_files);

// Whether the log lacks a checkpoint that was due by `state`. This counts tombstones too, which
// only the log knows of.
bool IsCheckpointOverdue(const Location& table, const TableState& state);

// Writes a one-file checkpoint of a version that is in the log, unless it has one, and points
// _last_checkpoint at it. The file appears whole or not at all.
void WriteCheckpoint(const Location& table, const TableState& state, int64_t now_millis);

// The same, if one is overdue.
void WriteDueCheckpoint(const Location& table, const TableState& state, int64_t now_millis);

}  // namespace carbonlake::delta
