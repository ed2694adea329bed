// Reads objects by blocks: from memory, else from the disk cache, else with as few requests as
// their gaps allow. The functions are thread-safe, and as ObjectStore describes them.
#pragma once

#include <memory>
#include <span>

#include "core/store/object_store.h"

namespace carbonlake::s3 {

void ReadBlocks(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
                StoreCounters* counters);

// Prefetching, of any object, works only while some hold lasts.
std::shared_ptr<void> HoldBlocks();

void PrefetchBlocks(const ObjectInfo& object, std::span<const ByteRange> ranges,
                    StoreCounters* counters);

}  // namespace carbonlake::s3
