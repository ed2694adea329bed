// Reads objects by blocks: from memory, else from the disk cache, else with as few requests as
// their gaps allow. Both functions are thread-safe, and as ObjectStore describes them.
#pragma once

#include <span>

#include "core/store/object_store.h"

namespace carbonlake::s3 {

void ReadBlocks(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
                StoreCounters* counters);

void PrefetchBlocks(const ObjectInfo& object, std::span<const ByteRange> ranges,
                    StoreCounters* counters);

}  // namespace carbonlake::s3
