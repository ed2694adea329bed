#include "carbonlake/threads.h"

#include "core/base/threads.h"

void cl_share_threads(int32_t* count, int limit) { carbonlake::ShareThreads(count, limit); }
