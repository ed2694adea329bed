#include "postgres.h"

#include "storage/spin.h"
#include "utils/rel.h"

#include "pg/history/version.h"
#include "pg/lake.h"
#include "pg/scan/parallel.h"

struct SharedScan
{
	cl_shared_scan progress;
	int64 version; /* The leader's, of a foreign table. */
	slock_t lock;
	cl_counters counters; /* The workers', under `lock`. */
};

/* Every counter is a uint64. */
static void
move_counters(cl_counters *from, cl_counters *to)
{
	for (size_t i = 0; i < sizeof(cl_counters) / sizeof(uint64); i++)
		((uint64 *) to)[i] += ((uint64 *) from)[i];
	*from = (cl_counters){0};
}

Size
parallel_estimate(CustomScanState *node, ParallelContext *context)
{
	return sizeof(SharedScan);
}

void
parallel_initialize(CustomScanState *node, ParallelContext *context, void *memory)
{
	SharedScanState *state = (SharedScanState *) node;

	state->shared = memory;
	*state->shared = (SharedScan){0};
	SpinLockInit(&state->shared->lock);
	if (foreign_is_table(state->lake.relation))
	{
		cl_snapshot_info info;

		lake_check(cl_snapshot_describe(state->lake.source->snapshot, &info));
		state->shared->version = info.version;
	}
}

void
parallel_restart(CustomScanState *node, ParallelContext *context, void *memory)
{
	((SharedScanState *) node)->shared = memory;
	((SharedScan *) memory)->progress = (cl_shared_scan){0};
}

void
parallel_join(CustomScanState *node, shm_toc *contents, void *memory)
{
	SharedScanState *state = (SharedScanState *) node;

	/* A worker is itself one of its query's threads. */
	cl_set_max_threads(1);
	state->shared = memory;

	/* A native table's version follows from the MVCC snapshot, which is the leader's. */
	if (foreign_is_table(state->lake.relation))
		state->lake.source = version_open_source(
		    state->lake.relation, (VersionRequest){.version = state->shared->version});
}

/* The shared memory may go away after this. A rescan then sets it up again. */
void
parallel_leave(CustomScanState *node)
{
	SharedScanState *state = (SharedScanState *) node;

	if (state->shared == NULL || IsParallelWorker())
		return;
	SpinLockAcquire(&state->shared->lock);
	move_counters(&state->shared->counters, &state->lake.counters);
	SpinLockRelease(&state->shared->lock);
	state->shared = NULL;
}

void
parallel_share_query(SharedScanState *state)
{
	if (state->shared != NULL)
		cl_query_share(state->lake.builder->query, &state->shared->progress);
}

void
parallel_report(SharedScanState *state)
{
	cl_counters counters = {0};

	if (state->shared == NULL || !IsParallelWorker() || state->reported)
		return;
	state->reported = true;
	cl_query_count(state->lake.builder->query, &counters);
	SpinLockAcquire(&state->shared->lock);
	move_counters(&counters, &state->shared->counters);
	SpinLockRelease(&state->shared->lock);
}
