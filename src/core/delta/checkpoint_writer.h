#pragma once

#include <cstdint>
#include <string_view>

#include "core/delta/table_state.h"
#include "core/store/location.h"

namespace carbonlake::delta {

inline constexpr std::string_view kCheckpointHintName = "_last_checkpoint";

// The version that the hint names, or -1.
int64_t ReadCheckpointHint(const Location& table);

// Whether the log lacks a checkpoint that was due by `state`.
bool IsCheckpointOverdue(const Location& table, const TableState& state);

// Whether `version`, at which the table has `num_files`, is one to write a checkpoint of.
bool IsCheckpointDue(const Metadata& metadata, int64_t version, int64_t num_files);

// Writes a one-file checkpoint of a version that is in the log, unless it has one, and points
// _last_checkpoint at it. The file appears whole or not at all.
void WriteCheckpoint(const Location& table, const TableState& state, int64_t now_millis);

}  // namespace carbonlake::delta
