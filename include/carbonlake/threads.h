/* A limit on the threads of several processes. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Counts this process's working threads in `count`, which is in shared memory and starts at zero.
 * Work takes on more threads than its caller's only while the count is below `limit`.
 */
void cl_share_threads(int32_t* count, int limit);

#ifdef __cplusplus
}
#endif
