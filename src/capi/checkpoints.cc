#include "carbonlake/checkpoints.h"

#include <cstdlib>
#include <string>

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
    *out = -1;
    for (const ObjectInfo& file :
         table.store->List(delta::LogFolder(table.key), /*recursive=*/false, before)) {
      const int64_t version = std::strtoll(&file.key[file.key.rfind('/') + 1], nullptr, 10);
      if (version >= first && version <= last &&
          file.key == delta::CheckpointKey(table.key, version)) {
        *out = version;
      }
    }
  });
}
