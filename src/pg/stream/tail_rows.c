#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/stream/tail.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/tid.h"

/* The heap knows which command deleted a row, but not why. */
typedef struct DeletionEntry
{
	ItemPointerData tid;
	DeletionKind kind;
} DeletionEntry;

typedef struct FoundRow
{
	Relation heap;
	TupleTableSlot *slot;
	TailRow row;
} FoundRow;

/* Both are in writes_context(). */
static HTAB *deletions;
static MemoryContext fetch_context;

static void
release_row(FoundRow *found)
{
	ExecDropSingleTupleTableSlot(found->slot);
	table_close(found->heap, NoLock);
}

/* Call release_row() if it succeeds. */
static bool
find_row(Relation relation, ItemPointer tid, FoundRow *found)
{
	const NativeTable *table;
	ItemPointerData stored;

	if (!native_is_table(relation) || !tid_to_tail_row(tid, &stored))
		return false;
	table = changes_open(relation)->table;
	found->heap = tail_open(AccessShareLock);
	found->slot = table_slot_create(found->heap, NULL);
	if (ItemPointerGetBlockNumber(&stored) < RelationGetNumberOfBlocks(found->heap) &&
	    table_tuple_fetch_row_version(found->heap, &stored, SnapshotAny, found->slot) &&
	    tail_parse(found->slot, table, &found->row))
		return true;
	release_row(found);
	return false;
}

bool
tail_row_is_visible(Relation relation, ItemPointer tid, Snapshot snapshot)
{
	FoundRow found;
	bool visible;

	if (!find_row(relation, tid, &found))
		return false;
	if (snapshot == NULL || snapshot->snapshot_type == SNAPSHOT_DIRTY)
		snapshot = SnapshotSelf;
	visible = table_tuple_satisfies_snapshot(found.heap, found.slot, snapshot);
	release_row(&found);
	return visible;
}

const cl_value *
tail_row_fetch(Relation relation, ItemPointer tid, const cl_tail_format *format)
{
	MemoryContext previous;
	cl_value *values;
	FoundRow found;

	if (!find_row(relation, tid, &found))
		return NULL;
	if (fetch_context == NULL)
		fetch_context =
		    AllocSetContextCreate(writes_context(), "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(fetch_context);
	previous = MemoryContextSwitchTo(fetch_context);
	found.row.content = PointerGetDatum(PG_DETOAST_DATUM_COPY(found.row.content));
	values = palloc(format->num_fields * sizeof(cl_value));
	MemoryContextSwitchTo(previous);
	release_row(&found);
	lake_check(cl_tail_decode(format, tail_content(&found.row), values));
	return values;
}

/* Nobody locks these tuples, so an xmax is a deleter's. */
Deleter
tail_row_find_deleter(Relation relation, ItemPointer tid)
{
	Deleter deleter = NO_DELETER;
	const BufferHeapTupleTableSlot *slot;
	HeapTupleHeader header;
	const DeletionEntry *entry;
	FoundRow found;

	if (!find_row(relation, tid, &found))
		return deleter;
	slot = (BufferHeapTupleTableSlot *) found.slot;
	header = slot->base.tuple->t_data;
	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	if (!(header->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)) &&
	    TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(header)))
		deleter.command = HeapTupleHeaderGetCmax(header);
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	release_row(&found);

	entry = deletions != NULL ? hash_search(deletions, tid, HASH_FIND, NULL) : NULL;
	if (entry != NULL)
		deleter.kind = entry->kind;
	return deleter;
}

static void
remember_kind(ItemPointer tid, DeletionKind kind)
{
	if (deletions == NULL)
	{
		HASHCTL control = {.keysize = sizeof(ItemPointerData),
		                   .entrysize = sizeof(DeletionEntry),
		                   .hcxt = writes_context()};

		deletions = hash_create("carbonlake tail deletions", 64, &control,
		                        HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	((DeletionEntry *) hash_search(deletions, tid, HASH_ENTER, NULL))->kind = kind;
}

void
tail_row_delete(Relation relation, ItemPointer tid, Deleter deleter)
{
	Relation heap = tail_open(RowExclusiveLock);
	ItemPointerData stored;

	if (!tid_to_tail_row(tid, &stored) || !tail_delete(heap, &stored, deleter.command))
		tail_row_report_conflict(relation);
	table_close(heap, NoLock);
	tail_note_removal(changes_open(relation)->table, 0);
	CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
	remember_kind(tid, deleter.kind);
}

void
tail_row_report_conflict(Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
	        errmsg("could not serialize access due to concurrent update"),
	        errdetail("Another transaction has changed a waiting row of lake table \"%s\", or has "
	                  "moved it to a data file.",
	                  RelationGetRelationName(relation)),
	        errhint("Run the transaction again."));
}

void
tail_rows_end_transaction(void)
{
	deletions = NULL;
	fetch_context = NULL;
}
