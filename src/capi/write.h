#pragma once

#include "carbonlake/write.h"
#include "core/table/write/write_plan.h"

namespace carbonlake::capi {

WriteOptions ImportWriteOptions(const cl_write_options& options);

}  // namespace carbonlake::capi
