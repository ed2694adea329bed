#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/scan/cursor.h"
#include "pg/scan/table_scan.h"

/*
 * A sample comes from batches that hold about this many rows in all. That bounds its cost, and
 * still spreads it well over a sorted table.
 */
#define SAMPLED_BATCH_ROWS 4e6

struct TableScan
{
	MemoryContext context; /* Holds the scan. */
	MemoryContext row_context;
	QueryBuilder *builder;
	Cursor *cursor; /* Started by the first row, whose slot tells the columns. */
	List *attnums;
};

TableScan *
table_scan_begin(Relation relation, LakeSource *source, double sample_rows, double total_rows)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "carbonlake table scan",
	                                              ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	TableScan *scan = palloc0(sizeof(TableScan));

	scan->context = context;
	scan->row_context = AllocSetContextCreate(context, "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	scan->builder = builder_for_execution(relation, source, NULL);
	if (sample_rows > 0 && sample_rows < total_rows)
	{
		double batch_rows = Min(total_rows, Max(SAMPLED_BATCH_ROWS, sample_rows));

		cl_query_sample(scan->builder->query, batch_rows / total_rows, sample_rows / batch_rows,
		                pg_prng_uint64(&pg_global_prng_state));
	}
	MemoryContextSwitchTo(previous);
	return scan;
}

static void
start(TableScan *scan, TupleDesc descriptor)
{
	QueryBuilder *builder = scan->builder;

	builder->descriptor = descriptor;
	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		if (TupleDescAttr(descriptor, attnum - 1)->attisdropped)
			continue;
		builder_column(builder, (AttrNumber) attnum);
		scan->attnums = lappend_int(scan->attnums, attnum);
	}
	scan->cursor = cursor_start(builder, builder->num_columns + 1, false);
}

bool
table_scan_next(TableScan *scan, TupleTableSlot *slot)
{
	MemoryContext previous = MemoryContextSwitchTo(scan->context);
	bool found;

	if (scan->cursor == NULL)
		start(scan, slot->tts_tupleDescriptor);
	ExecClearTuple(slot);
	MemoryContextReset(scan->row_context);
	MemoryContextSwitchTo(scan->row_context);
	found = cursor_next(scan->cursor);
	if (found)
	{
		memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
		cursor_store_columns(scan->cursor, scan->attnums, slot);
		ExecStoreVirtualTuple(slot);
		cursor_store_tid(scan->cursor, slot);
	}
	MemoryContextSwitchTo(previous);
	return found;
}

void
table_scan_end(TableScan *scan)
{
	MemoryContextDelete(scan->context);
}
