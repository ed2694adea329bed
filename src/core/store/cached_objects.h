#pragma once

#include "core/store/location.h"

namespace carbonlake {

// Removes whatever the disk cache has of the objects in a folder, and empties this process's cache
// in memory. Does nothing for a local folder. Throws kIo if a cache file cannot be removed.
void ForgetCachedObjects(const Location& folder);

}  // namespace carbonlake
