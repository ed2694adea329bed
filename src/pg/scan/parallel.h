/* The callbacks with which parallel workers share a scan of rows. They take a SharedScanState. */
#pragma once

#include "access/parallel.h"

#include "pg/scan/node.h"

typedef struct SharedScan SharedScan;

typedef struct SharedScanState
{
	LakeScanState lake;
	SharedScan *shared; /* NULL if this process scans alone. */
	bool reported;
} SharedScanState;

extern Size parallel_estimate(CustomScanState *node, ParallelContext *context);
extern void parallel_initialize(CustomScanState *node, ParallelContext *context, void *memory);
extern void parallel_restart(CustomScanState *node, ParallelContext *context, void *memory);
extern void parallel_join(CustomScanState *node, shm_toc *contents, void *memory);
extern void parallel_leave(CustomScanState *node);

/* Before a run's query starts: has it take its share of the rows, if the scan is shared. */
extern void parallel_share_query(SharedScanState *state);

/* After a run's last row: hands a worker's counters to the leader. */
extern void parallel_report(SharedScanState *state);
