#include "postgres.h"

#include <sched.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "carbonlake.h"
#include "pg/threads.h"

#define MAX_THREADS 256
#define MAX_SERVER_THREADS 65536

static int max_threads;
static int max_server_threads;

/* In shared memory. NULL unless the library is preloaded. */
static int32 *working_threads;

static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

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
request_memory(void)
{
	if (next_shmem_request != NULL)
		next_shmem_request();
	RequestAddinShmemSpace(CACHELINEALIGN(sizeof(int32)));
}

/* The postmaster calls this, again after a crash, and backends inherit the result. */
static void
attach_memory(void)
{
	bool found;

	if (next_shmem_startup != NULL)
		next_shmem_startup();
	working_threads = ShmemInitStruct("carbonlake threads", sizeof(int32), &found);
	if (!found)
		*working_threads = 0;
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
	next_shmem_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}
