#include "carbonlake/checkpoints.h"

#include "capi/bridge.h"
#include "core/delta/log_search.h"
#include "core/store/location.h"

using namespace carbonlake;
using capi::Guard;

cl_status cl_log_find_checkpoint(const char* location, int64_t first, int64_t last, int64_t* out) {
  return Guard([&] { *out = delta::FindCheckpoint(ParseLocation(location), first, last); });
}
