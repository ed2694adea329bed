#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "commands/vacuum.h"
#include "optimizer/plancat.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/native/guard.h"
#include "pg/native/queue.h"
#include "pg/native/scan.h"
#include "pg/scan/table_scan.h"

/* ANALYZE wants this many rows for each unit of the statistics target. We offer a tenth more. */
#define SAMPLE_ROWS_PER_TARGET (300 * 1.1)

typedef struct NativeScan
{
	TableScanDescData base;
	MemoryContext context; /* Holds `rows` and its source. */
	TableScan *rows;

	/* For ANALYZE. */
	double rows_per_block;
	bool block_counted;
	bool exhausted;
} NativeScan;

BlockNumber
scan_virtual_blocks(Relation relation, double rows)
{
	double row_bytes = (double) (get_rel_data_width(relation, NULL) +
	                             MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData));

	/* ANALYZE prefetches blocks of the empty relation file, which has only its first segment. */
	return (BlockNumber) Min(ceil(rows * row_bytes / BLCKSZ), RELSEG_SIZE);
}

static double
sample_size(Relation relation)
{
	int target = default_statistics_target;

	for (int attnum = 1; attnum <= RelationGetNumberOfAttributes(relation); attnum++)
	{
		int own = compat_statistics_target(RelationGetRelid(relation), (AttrNumber) attnum);

		target = Max(target, own);
	}
	return target * SAMPLE_ROWS_PER_TARGET;
}

static void
open_rows(NativeScan *scan)
{
	Relation relation = scan->base.rs_rd;
	MemoryContext previous = MemoryContextSwitchTo(scan->context);
	double sample_rows = 0;
	double total_rows = 0;

	if (scan->base.rs_flags & SO_TYPE_ANALYZE)
	{
		total_rows = native_size(relation).rows;
		scan->rows_per_block = total_rows / Max(scan_virtual_blocks(relation, total_rows), 1);
		if (total_rows > sample_size(relation))
			sample_rows = sample_size(relation);
	}
	scan->rows = table_scan_begin(relation, native_open_source(relation, scan->base.rs_snapshot),
	                              sample_rows, total_rows);
	MemoryContextSwitchTo(previous);
}

static void
close_rows(NativeScan *scan)
{
	if (scan->rows != NULL)
		table_scan_end(scan->rows);
	scan->rows = NULL;
	MemoryContextReset(scan->context);
}

TableScanDesc
scan_begin(Relation relation, Snapshot snapshot, int num_keys, struct ScanKeyData *keys,
           ParallelTableScanDesc parallel, uint32 flags)
{
	NativeScan *scan = palloc0(sizeof(NativeScan));

	if (num_keys > 0 || parallel != NULL)
		guard_refuse(RelationGetRelid(relation), "a keyed or parallel sequential scan", NULL);

	/*
	 * With a dirty snapshot, logical replication looks for a row to change. It would wait for the
	 * transaction that the snapshot reports, but we wait here, so that nobody can move the row.
	 */
	if (snapshot != NULL && snapshot->snapshot_type == SNAPSHOT_DIRTY)
	{
		LockRelationOid(RelationGetRelid(relation), WRITER_LOCK);
		snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	}

	scan->base.rs_rd = relation;
	scan->base.rs_snapshot = snapshot;
	scan->base.rs_flags = flags;
	scan->context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake scan", ALLOCSET_DEFAULT_SIZES);
	if (!(flags & SO_TYPE_TIDSCAN))
		open_rows(scan);
	return &scan->base;
}

void
scan_end(TableScanDesc base)
{
	NativeScan *scan = (NativeScan *) base;

	close_rows(scan);
	MemoryContextDelete(scan->context);
	if (base->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(base->rs_snapshot);
	pfree(scan);
}

void
scan_restart(TableScanDesc base, struct ScanKeyData *keys, bool set_params, bool allow_strategy,
             bool allow_sync, bool allow_pagemode)
{
	close_rows((NativeScan *) base);
	if (!(base->rs_flags & SO_TYPE_TIDSCAN))
		open_rows((NativeScan *) base);
}

bool
scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	if (ScanDirectionIsBackward(direction))
		guard_refuse(RelationGetRelid(base->rs_rd), "a backward scan", NULL);
	if (!table_scan_next(((NativeScan *) base)->rows, slot))
		return false;
	slot->tts_tableOid = RelationGetRelid(base->rs_rd);
	pgstat_count_heap_getnext(base->rs_rd);
	return true;
}

bool
scan_analyze_next_block(TableScanDesc base, ANALYZE_BLOCK_ARGS)
{
	((NativeScan *) base)->block_counted = false;
	return ANALYZE_TAKE_BLOCK();
}

/*
 * The first block yields the whole sample, which the core draws from all files. Each block counts
 * for an equal share of the rows, so that ANALYZE's extrapolation arrives at the exact total.
 */
bool
scan_analyze_next_row(TableScanDesc base, TransactionId oldest_xmin, double *live_rows,
                      double *dead_rows, TupleTableSlot *slot)
{
	NativeScan *scan = (NativeScan *) base;

	if (!scan->block_counted)
		*live_rows += scan->rows_per_block;
	scan->block_counted = true;
	scan->exhausted = scan->exhausted || !table_scan_next(scan->rows, slot);
	return !scan->exhausted;
}
