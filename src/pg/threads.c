#include "postgres.h"

#include <sched.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "carbonlake.h"
#include "pg/shared_memory.h"
#include "pg/threads.h"

#define MAX_THREADS 256
#define MAX_SERVER_THREADS 65536

static int max_threads;
static int max_server_threads;

/* In shared memory. NULL unless the library is preloaded. */
static int32 *working_threads;

static int
or_processors(int count)
{
	cpu_set_t cpus;

	if (count > 0)
		return count;
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static void
assign_max_threads(int count, void *extra)
{
	cl_set_max_threads(Min(or_processors(count), MAX_THREADS));
}

static void
assign_max_server_threads(int count, void *extra)
{
	cl_share_threads(working_threads, or_processors(count));
}

static void
attach_memory(void *memory)
{
	working_threads = memory;
	assign_max_server_threads(max_server_threads, NULL);
}

void
threads_init(void)
{
	DefineCustomIntVariable("carbonlake.max_threads", "Threads that one scan or load may use.",
	                        "Zero means one for each processor.", &max_threads, 0, 0, MAX_THREADS,
	                        PGC_USERSET, 0, NULL, assign_max_threads, NULL);
	DefineCustomIntVariable("carbonlake.max_server_threads",
	                        "Working threads of all backends, beyond which none starts another.",
	                        "Zero means one for each processor. It needs preloading.",
	                        &max_server_threads, 0, 0, MAX_SERVER_THREADS, PGC_SIGHUP, 0, NULL,
	                        assign_max_server_threads, NULL);
	if (!process_shared_preload_libraries_in_progress)
		return;
	shared_memory_request("carbonlake threads", sizeof(int32), attach_memory);
}
