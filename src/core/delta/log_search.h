// Finds the files of a version in a time that does not grow with the log.
//
// A remote folder can be listed from any name on. A local one cannot, so in a long log the files
// are asked for by name, until several in a row are missing. Whatever is out of the ordinary is
// left to a whole listing.
#pragma once

#include <cstdint>
#include <optional>

#include "core/delta/log_segment.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// As much of the log as `version` needs, or the newest if that is negative. Nothing if there is no
// log folder.
std::optional<LogListing> ListLogFor(const Location& table, int64_t version);

// The same for one who has version `base`: the commits from that one on. Nothing if ListLogFor()
// should be asked instead.
std::optional<LogListing> ListLogSince(const Location& table, int64_t base, int64_t version);

// The newest version from `first` to `last` that has a checkpoint under the classic name, or -1.
int64_t FindCheckpoint(const Location& table, int64_t first, int64_t last);

}  // namespace carbonlake::delta
