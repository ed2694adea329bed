/* Temporary files, for work that outgrows the memory limit. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * `prefix` is an absolute path that starts each file's name, and the process ID follows it.
 * `limit_bytes` is called from any thread, and gives the most that the files may hold together, or
 * a negative number for no limit.
 */
cl_status cl_set_spill_space(const char* prefix, int64_t (*limit_bytes)(void));

#ifdef __cplusplus
}
#endif
