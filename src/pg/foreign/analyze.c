/* ANALYZE on foreign tables. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "common/pg_prng.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/scan/table_scan.h"

/* The scan returns about as many rows as asked for, so ask for more than the sample holds. */
#define OVERSAMPLING 1.1

typedef struct SampledRow
{
	int64 position;
	HeapTuple tuple;
} SampledRow;

static int
compare_positions(const void *left, const void *right)
{
	int64 difference =
	    ((const SampledRow *) left)->position - ((const SampledRow *) right)->position;

	return (difference > 0) - (difference < 0);
}

/*
 * Keeps a uniform sample of the scan's rows in `context`, in scan order, from which ANALYZE takes
 * the correlation. Returns how many rows the scan had.
 */
static int64
fill_sample(TableScan *scan, TupleTableSlot *slot, MemoryContext context, HeapTuple *rows,
            int capacity)
{
	SampledRow *sample = palloc0(capacity * sizeof(SampledRow));
	int64 seen = 0;

	for (; table_scan_next(scan, slot); seen++)
	{
		int64 place =
		    seen < capacity ? seen : (int64) pg_prng_uint64_range(&pg_global_prng_state, 0, seen);
		MemoryContext caller;

		CHECK_FOR_INTERRUPTS();
		if (place >= capacity)
			continue;
		if (sample[place].tuple != NULL)
			heap_freetuple(sample[place].tuple);
		caller = MemoryContextSwitchTo(context);
		sample[place] = (SampledRow){seen, ExecCopySlotHeapTuple(slot)};
		MemoryContextSwitchTo(caller);
	}

	qsort(sample, Min(seen, capacity), sizeof(SampledRow), compare_positions);
	for (int i = 0; i < Min(seen, capacity); i++)
		rows[i] = sample[i].tuple;
	return seen;
}

static int
acquire_sample(Relation relation, int elevel, HeapTuple *rows, int target_rows, double *total_rows,
               double *dead_rows)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake sample", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
	double wanted = target_rows * OVERSAMPLING;
	cl_snapshot_info info;
	bool read_all;
	TableScan *scan;
	int64 seen;
	int kept;

	lake_check(cl_snapshot_describe(open_statement_snapshot(table_address(relation)), &info));
	read_all = (double) info.num_rows <= wanted;
	scan = table_scan_begin(relation, foreign_open_source(relation), read_all ? 0 : wanted,
	                        (double) info.num_rows);
	seen = fill_sample(scan, slot, caller, rows, target_rows);
	table_scan_end(scan);
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	kept = (int) Min(seen, target_rows);
	*total_rows = (double) (read_all ? seen : Max(seen, info.num_rows));
	*dead_rows = 0;
	ereport(elevel, errmsg("\"%s\": table contains %.0f rows; %d rows in sample",
	                       RelationGetRelationName(relation), *total_rows, kept));
	return kept;
}

bool
foreign_analyze(Relation relation, AcquireSampleRowsFunc *acquire, BlockNumber *pages)
{
	double blocks = ceil(foreign_size(relation).size_bytes / BLCKSZ);

	/* ANALYZE of a partitioned table leaves out partitions that have no pages. */
	*pages = (BlockNumber) Max(Min(blocks, PG_INT32_MAX), 1);
	*acquire = acquire_sample;
	return true;
}
