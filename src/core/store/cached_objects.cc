#include "core/store/cached_objects.h"

#include "core/store/disk_cache.h"
#include "core/store/s3/extents.h"

namespace carbonlake {

void ForgetCachedObjects(const Location& folder) {
  if (!folder.store->remote()) return;
  s3::ForgetExtents();
  disk_cache::Forget(s3::PublicUrl(folder.key));
}

}  // namespace carbonlake
