#pragma once

#include <optional>

#include "core/delta/actions.h"
#include "core/exec/source.h"

namespace carbonlake {

// The range of sort keys in a file's tags. Nothing if they are absent or malformed, or name a
// column that `schema` no longer has in that type. Thread-safe.
std::optional<FileSortKeys> ReadTaggedKeys(const delta::StringMap& tags, const Schema& schema);

}  // namespace carbonlake
