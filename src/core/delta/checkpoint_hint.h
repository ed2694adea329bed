// The file _last_checkpoint, which may be absent, old, or name a checkpoint that is gone.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/store/location.h"

namespace carbonlake::delta {

inline constexpr std::string_view kCheckpointHintName = "_last_checkpoint";

struct CheckpointHint {
  int64_t version = -1;
  int64_t num_actions = 0;
};

// The default one if the file cannot be read.
CheckpointHint ReadCheckpointHint(const Location& table);

// Leaves the hint of a later version as it is.
void WriteCheckpointHint(const Location& table, const CheckpointHint& hint, int64_t num_files,
                         uint64_t size_bytes);

}  // namespace carbonlake::delta
