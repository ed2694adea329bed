/* The checkpoints of a Delta log. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the newest version from `first` to `last` with a checkpoint such as we write, or -1. */
cl_status cl_log_find_checkpoint(const char* location, int64_t first, int64_t last, int64_t* out);

#ifdef __cplusplus
}
#endif
