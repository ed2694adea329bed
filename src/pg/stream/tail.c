#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/stream/tail.h"

#define TAIL "native_tail"

/* Column positions, from 0, as the extension's script declares them. */
enum
{
	TAIL_UUID,
	TAIL_POSITION,
	TAIL_FIRST_POSITION,
	TAIL_STORED_AT,
	TAIL_CONTENT,
	TAIL_COLUMNS
};

/* The transaction's commands may then see different rows in one generation. */
static bool has_removed_rows;

static Oid
tail_oid(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("carbonlake", true));
}

Relation
tail_open(LOCKMODE mode)
{
	Oid relid = tail_oid(TAIL);
	Relation heap = OidIsValid(relid) ? table_open(relid, mode) : NULL;

	if (heap == NULL || RelationGetNumberOfAttributes(heap) != TAIL_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("the extension's table \"carbonlake.%s\" is missing or altered", TAIL));
	return heap;
}

bool
tail_parse(TupleTableSlot *slot, const NativeTable *table, TailRow *row)
{
	const Datum *values = slot->tts_values;

	slot_getallattrs(slot);
	*row = (TailRow){.tid = slot->tts_tid,
	                 .position = DatumGetInt64(values[TAIL_POSITION]),
	                 .first_position = DatumGetInt64(values[TAIL_FIRST_POSITION]),
	                 .stored_at = DatumGetTimestampTz(values[TAIL_STORED_AT]),
	                 .content = values[TAIL_CONTENT]};
	return row->position >= 0 &&
	       memcmp(DatumGetUUIDP(values[TAIL_UUID]), &table->uuid, UUID_LEN) == 0;
}

cl_bytes
tail_content(const TailRow *row)
{
	const bytea *content = DatumGetByteaPP(row->content);

	return (cl_bytes){.size = VARSIZE_ANY_EXHDR(content), .data = VARDATA_ANY(content)};
}

/*
 * Scanning with the caller's snapshot would take predicate locks on index pages that unrelated
 * tables share, so is_visible() tests each tuple instead.
 */
static void
start_tuples(TailScan *scan, Relation heap, int64 position)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], TAIL_UUID + 1, BTEqualStrategyNumber, F_UUID_EQ,
	            PointerGetDatum(&scan->table->uuid));
	ScanKeyInit(&keys[1], TAIL_POSITION + 1, BTGreaterEqualStrategyNumber, F_INT8GE,
	            Int64GetDatum(position));
	scan->tuples = key_scan_begin(heap, SnapshotAny, lengthof(keys), keys);
}

static void
open_tuples(TailScan *scan, const NativeTable *table, Snapshot snapshot, Relation reading)
{
	bool is_mvcc = snapshot != NULL && IsMVCCSnapshot(snapshot);

	*scan = (TailScan){.table = table,
	                   .snapshot = is_mvcc ? snapshot : SnapshotSelf,
	                   .reading = is_mvcc && IsolationIsSerializable() ? reading : NULL};
	start_tuples(scan, tail_open(AccessShareLock), PG_INT64_MIN);
}

/* Returns it whether it is visible or not. */
static HeapTuple
next_tuple(TailScan *scan)
{
	HeapTuple tuple = key_scan_next(&scan->tuples, ForwardScanDirection);

	if (tuple != NULL)
		(void) tail_parse(scan->tuples.rows->slot, scan->table, &scan->row);
	return tuple;
}

/* A serializable reader must come before whoever has added or removed the tuple unseen. */
static bool
is_visible(const TailScan *scan, HeapTuple tuple)
{
	Buffer buffer = ((BufferHeapTupleTableSlot *) scan->tuples.rows->slot)->buffer;
	bool visible;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	visible = HeapTupleSatisfiesVisibility(tuple, scan->snapshot, buffer);
	if (scan->reading != NULL)
		HeapCheckForSerializableConflictOut(visible, scan->reading, tuple, buffer, scan->snapshot);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return visible;
}

static bool
is_own(HeapTuple tuple)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
}

static bool
is_too_new(const TailScan *scan, HeapTuple tuple)
{
	return IsMVCCSnapshot(scan->snapshot) && !is_own(tuple) &&
	       XidInMVCCSnapshot(HeapTupleHeaderGetXmin(tuple->t_data), scan->snapshot);
}

int64
tail_position_of(TransactionId inserter)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());

	return (int64) ((next - (uint32) ((uint32) next - inserter)) << TAIL_NUMBER_BITS);
}

int64
tail_horizon(Snapshot snapshot)
{
	TransactionId xmin = snapshot != NULL && IsMVCCSnapshot(snapshot) ? snapshot->xmin : RecentXmin;

	/* A backend that has taken no snapshot yet has a placeholder in RecentXmin. */
	return xmin > FirstNormalTransactionId ? tail_position_of(xmin) : 0;
}

/*
 * The newest generation comes first. Beside its own, a transaction may still see an older one,
 * which somebody else has ended, and then the rows of that. Generation zero has no tuple.
 */
bool
tail_begin(TailScan *scan, const NativeTable *table, Snapshot snapshot, Relation reading)
{
	bool has_streamed = false;
	HeapTuple tuple;

	open_tuples(scan, table, snapshot, reading);
	while ((tuple = next_tuple(scan)) != NULL)
	{
		has_streamed = true;
		if (scan->row.position >= 0)
			break;
		if (!is_visible(scan, tuple))
		{
			if (is_too_new(scan, tuple))
				scan->first_position = 0;
			continue;
		}
		scan->generation = Max(scan->generation, -scan->row.position);
		scan->first_position = scan->row.first_position;
		if (!is_own(tuple))
			break;
		scan->sees_own = true;
		if (!IsMVCCSnapshot(scan->snapshot))
			break;
	}
	if (!has_streamed)
		tail_end(scan);
	else if (!scan->sees_own && !has_removed_rows)
		scan->settled = tail_horizon(scan->snapshot);
	return has_streamed;
}

void
tail_seek(TailScan *scan, int64 position)
{
	key_scan_end(&scan->tuples);
	start_tuples(scan, scan->tuples.heap, Max(position, scan->first_position));
}

bool
tail_next(TailScan *scan)
{
	HeapTuple tuple;

	while ((tuple = next_tuple(scan)) != NULL)
	{
		if (is_visible(scan, tuple))
			return true;
	}
	return false;
}

void
tail_end(TailScan *scan)
{
	/* Only a query that may have found rows keeps their TIDs. */
	LOCKMODE released = scan->row.position == 0 ? AccessShareLock : NoLock;

	key_scan_end(&scan->tuples);
	table_close(scan->tuples.heap, released);
}

int64
tail_generation(const NativeTable *table, Snapshot snapshot)
{
	TailScan scan;

	if (tail_begin(&scan, table, snapshot, NULL))
		tail_end(&scan);
	return scan.generation;
}

bool
tail_has_lost_rows(const NativeTable *table)
{
	TailScan scan;

	if (!has_removed_rows || !tail_begin(&scan, table, NULL, NULL))
		return false;
	tail_end(&scan);
	return scan.sees_own;
}

const char *
tail_generation_name(const TailScan *scan)
{
	return psprintf("%u/" INT64_FORMAT, scan->tuples.heap->rd_rel->relfilenode, scan->generation);
}

static void
insert_tuple(Relation heap, CatalogIndexState indexes, const NativeTable *table, const TailRow *row)
{
	bool nulls[TAIL_COLUMNS] = {false};
	Datum values[TAIL_COLUMNS] = {[TAIL_UUID] = PointerGetDatum(&table->uuid),
	                              [TAIL_POSITION] = Int64GetDatum(row->position),
	                              [TAIL_FIRST_POSITION] = Int64GetDatum(row->first_position),
	                              [TAIL_STORED_AT] = TimestampTzGetDatum(row->stored_at),
	                              [TAIL_CONTENT] = row->content};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(heap), values, nulls);

	CatalogTupleInsertWithInfo(heap, tuple, indexes);
	heap_freetuple(tuple);
}

void
tail_append(const NativeTable *table, List *contents)
{
	uint64 transaction = U64FromFullTransactionId(GetTopFullTransactionId());
	TailRow row = {.position = (int64) (transaction << TAIL_NUMBER_BITS),
	               .stored_at = GetCurrentTimestamp()};
	Relation heap = tail_open(RowExclusiveLock);
	CatalogIndexState indexes = CatalogOpenIndexes(heap);
	ListCell *cell;

	foreach (cell, contents)
	{
		CHECK_FOR_INTERRUPTS();
		row.content = PointerGetDatum(lfirst(cell));
		insert_tuple(heap, indexes, table, &row);
		row.position++;
	}
	CatalogCloseIndexes(indexes);
	table_close(heap, NoLock);
}

bool
tail_delete(Relation heap, ItemPointer tid, CommandId command)
{
	TM_FailureData failure;

	has_removed_rows = true;
	return table_tuple_delete(heap, tid, command, SnapshotAny, InvalidSnapshot, true, &failure,
	                          false) == TM_Ok;
}

/*
 * Deletes the newest generation, and describes the one to follow it. Returns false instead if it is
 * the transaction's own, and either serves as it is or is too new to be deleted.
 */
static bool
end_generation(Relation heap, const NativeTable *table, TailRow *next)
{
	bool needs_next = true;
	TailScan scan;
	HeapTuple tuple;

	open_tuples(&scan, table, NULL, NULL);
	while ((tuple = next_tuple(&scan)) != NULL && scan.row.position < 0)
	{
		if (!is_visible(&scan, tuple))
			continue;
		needs_next =
		    !is_own(tuple) || (next->first_position > scan.row.first_position &&
		                       HeapTupleHeaderGetCmin(tuple->t_data) < GetCurrentCommandId(false));
		if (needs_next)
			CatalogTupleDelete(heap, &scan.row.tid);
		next->position = scan.row.position - 1;
		next->first_position = Max(next->first_position, scan.row.first_position);
		break;
	}
	tail_end(&scan);
	return needs_next;
}

void
tail_note_removal(const NativeTable *table, int64 first_position)
{
	Relation heap = tail_open(RowExclusiveLock);
	TailRow next = {.position = -1,
	                .first_position = first_position,
	                .stored_at = GetCurrentTimestamp(),
	                .content = CStringGetTextDatum("")};

	if (end_generation(heap, table, &next))
	{
		CatalogIndexState indexes = CatalogOpenIndexes(heap);

		insert_tuple(heap, indexes, table, &next);
		CatalogCloseIndexes(indexes);
	}
	table_close(heap, NoLock);
}

void
tail_forget(const NativeTable *table)
{
	Relation heap;
	TailScan scan;

	/* DROP EXTENSION takes the tail with it. */
	if (!OidIsValid(tail_oid(TAIL "_pkey")))
		return;
	CommandCounterIncrement();
	heap = tail_open(RowExclusiveLock);
	open_tuples(&scan, table, NULL, NULL);
	while (tail_next(&scan))
		CatalogTupleDelete(heap, &scan.row.tid);
	tail_end(&scan);
	table_close(heap, NoLock);
}

void
tail_end_transaction(void)
{
	has_removed_rows = false;
}
