#include "carbonlake/checkpoints.h"

#include <algorithm>
#include <string>
#include <vector>

#include "capi/bridge.h"
#include "core/delta/paths.h"
#include "core/store/location.h"

using namespace carbonlake;
using capi::Guard;

cl_status cl_log_find_checkpoint(const char* location, int64_t first, int64_t last, int64_t* out) {
  return Guard([&] {
    const Location table = ParseLocation(location);
    std::string before = delta::CommitKey(table.key, first);
    before.resize(before.rfind('.'));
    const std::vector<ObjectInfo> files =
        table.store->List(delta::LogFolder(table.key), /*recursive=*/false, before);
    for (*out = last; *out >= first; --*out) {
      const std::string key = delta::CheckpointKey(table.key, *out);
      if (std::ranges::binary_search(files, key, {}, &ObjectInfo::key)) return;
    }
    *out = -1;
  });
}
