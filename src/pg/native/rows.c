#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "pg/native/changes.h"
#include "pg/native/guard.h"
#include "pg/native/queue.h"
#include "pg/native/rows.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/tid.h"

/* ANALYZE puts its sample back in the table's order by the TIDs of its copies. */
static HeapTuple
copy_heap_tuple(TupleTableSlot *slot)
{
	HeapTuple tuple = TTSOpsVirtual.copy_heap_tuple(slot);

	tuple->t_self = slot->tts_tid;
	tuple->t_tableOid = slot->tts_tableOid;
	return tuple;
}

/* Logical replication finds the row to change with a scan, and takes the TID from its copy. */
static void
copy_slot(TupleTableSlot *to, TupleTableSlot *from)
{
	TTSOpsVirtual.copyslot(to, from);
	to->tts_tid = from->tts_tid;
}

/* A foreign key is checked again after an update of such a row, whose own check is then skipped. */
static bool
is_pending(TupleTableSlot *slot)
{
	uint64 arrival;

	return tid_to_arrival(&slot->tts_tid, &arrival);
}

/* Older versions of PostgreSQL ask that through xmin. */
static Datum
get_system_column(TupleTableSlot *slot, int attnum, bool *is_null)
{
	if (attnum != MinTransactionIdAttributeNumber)
		guard_refuse(slot->tts_tableOid,
		             psprintf("system column \"%s\"",
		                      NameStr(SystemAttributeDefinition((AttrNumber) attnum)->attname)),
		             NULL);
	*is_null = false;
	return TransactionIdGetDatum(is_pending(slot) ? GetTopTransactionId() : FrozenTransactionId);
}

const TupleTableSlotOps *
rows_slot_operations(Relation relation)
{
	static TupleTableSlotOps operations;

	if (operations.init == NULL)
	{
		operations = TTSOpsVirtual;
		operations.copy_heap_tuple = copy_heap_tuple;
		operations.copyslot = copy_slot;
		operations.getsysattr = get_system_column;
		SET_IS_CURRENT_XACT_TUPLE(operations, is_pending);
	}
	return &operations;
}

bool
rows_fetch(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	/* The argument may be the slot's own TID, which storing a row resets. */
	ItemPointerData wanted = *tid;
	TableWrites *writes = changes_writes(relation);
	RowCodec *codec;
	const cl_value *row;

	if (!writes_is_visible(writes, relation, &wanted, snapshot))
		return false;
	codec = changes_codec(relation);
	row = tid_is_in_tail(&wanted) ? tail_row_fetch(relation, &wanted, codec_tail_format(codec))
	                              : writes_fetch(writes, relation, &wanted);
	if (row == NULL)
		return false;
	codec_decode(codec, row, slot);
	slot->tts_tid = wanted;
	slot->tts_tableOid = RelationGetRelid(relation);
	return true;
}

bool
rows_tid_is_valid(TableScanDesc scan, ItemPointer tid)
{
	return writes_is_visible(changes_writes(scan->rs_rd), scan->rs_rd, tid, SnapshotAny);
}

void
rows_get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	writes_follow_updates(changes_writes(scan->rs_rd), tid);
}

bool
rows_satisfies_snapshot(Relation relation, TupleTableSlot *slot, Snapshot snapshot)
{
	return writes_is_visible(changes_writes(relation), relation, &slot->tts_tid, snapshot);
}

void
rows_insert_many(Relation relation, TupleTableSlot **slots, int num_slots, CommandId command,
                 int options, struct BulkInsertStateData *bulk)
{
	TableWrites *writes = changes_open_for_insert(relation);

	for (int i = 0; i < num_slots; i++)
	{
		writes_insert(writes, changes_encode(relation, slots[i]), command, &slots[i]->tts_tid);
		slots[i]->tts_tableOid = RelationGetRelid(relation);
	}
	pgstat_count_heap_insert(relation, num_slots);
}

void
rows_insert(Relation relation, TupleTableSlot *slot, CommandId command, int options,
            struct BulkInsertStateData *bulk)
{
	rows_insert_many(relation, &slot, 1, command, options, bulk);
}

static TM_Result
report_own_deletion(ItemPointer tid, CommandId deleted_by, TM_FailureData *failure)
{
	*failure = (TM_FailureData){.ctid = *tid, .xmax = GetTopTransactionId(), .cmax = deleted_by};
	return TM_SelfModified;
}

/* Another transaction's change is an error here, so the executor never has a row to recheck. */
static TM_Result
remove_row(Relation relation, ItemPointer tid, CommandId command, Snapshot crosscheck, bool wait,
           DeletionKind kind, TM_FailureData *failure)
{
	TableWrites *writes = changes_open_for_delete(relation);
	CommandId deleted_by;

	(void) queue_claim_row(relation, tid, crosscheck, wait ? LockWaitBlock : LockWaitError);
	deleted_by = writes_delete(writes, relation, tid, command, kind);
	return deleted_by == InvalidCommandId ? TM_Ok : report_own_deletion(tid, deleted_by, failure);
}

TM_Result
rows_delete(Relation relation, ItemPointer tid, CommandId command, Snapshot snapshot,
            Snapshot crosscheck, bool wait, TM_FailureData *failure, bool changing_partition)
{
	TM_Result result = remove_row(relation, tid, command, crosscheck, wait,
	                              changing_partition ? DELETION_MOVE : DELETION_PLAIN, failure);

	if (result == TM_Ok)
		pgstat_count_heap_delete(relation);
	return result;
}

TM_Result
rows_update(Relation relation, ItemPointer tid, TupleTableSlot *slot, CommandId command,
            Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
            LockTupleMode *mode, TU_UpdateIndexes *update_indexes)
{
	TM_Result result =
	    remove_row(relation, tid, command, crosscheck, wait, DELETION_UPDATE, failure);

	*mode = LockTupleNoKeyExclusive;
	*update_indexes = TU_None;
	if (result != TM_Ok)
		return result;
	writes_insert(changes_writes(relation), changes_encode(relation, slot), command,
	              &slot->tts_tid);
	slot->tts_tableOid = RelationGetRelid(relation);
	compat_count_heap_update(relation);
	return TM_Ok;
}

/* An UPDATE with a BEFORE trigger locks each row first, in this mode, and meets a second match
 * here. */
TM_Result
rows_lock(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
          CommandId command, LockTupleMode mode, LockWaitPolicy wait, uint8 flags,
          TM_FailureData *failure)
{
	DeletionKind kind = mode == LockTupleNoKeyExclusive ? DELETION_UPDATE : DELETION_PLAIN;
	CommandId deleted_by =
	    writes_find_deletion(changes_writes(relation), relation, tid, command, kind);

	if (deleted_by != InvalidCommandId)
		return report_own_deletion(tid, deleted_by, failure);
	if (!queue_claim_row(relation, tid, InvalidSnapshot, wait))
		return TM_WouldBlock;
	failure->traversed = false;
	return rows_fetch(relation, tid, SnapshotAny, slot) ? TM_Ok : TM_Invisible;
}
