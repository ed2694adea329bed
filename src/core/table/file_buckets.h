// Finds out from the tags in a Delta log which bucket each file holds.
#pragma once

#include <memory>

#include "core/delta/table_state.h"
#include "core/index/bucket.h"

namespace carbonlake {

// Goes by the newest file whose tags suit the table's columns; null if there is none. Tags that are
// malformed, or tell of another bucketing, put their file in any bucket.
std::shared_ptr<const FileBuckets> ReadFileBuckets(const delta::TableState& state);

}  // namespace carbonlake
