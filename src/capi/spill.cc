#include "carbonlake/spill.h"

#include "capi/bridge.h"
#include "core/store/spill_file.h"

cl_status cl_set_spill_space(const char* prefix, int64_t (*limit_bytes)(void)) {
  return carbonlake::capi::Guard([&] { carbonlake::SetSpillSpace(prefix, limit_bytes); });
}
