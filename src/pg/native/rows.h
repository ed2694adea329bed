/* The access method's callbacks that add, find, change and lock single rows. */
#pragma once

#include "access/tableam.h"

#include "pg/compat.h"

extern const TupleTableSlotOps *rows_slot_operations(Relation relation);

extern bool rows_fetch(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot);
extern bool rows_tid_is_valid(TableScanDesc scan, ItemPointer tid);
extern void rows_get_latest_tid(TableScanDesc scan, ItemPointer tid);
extern bool rows_satisfies_snapshot(Relation relation, TupleTableSlot *slot, Snapshot snapshot);

extern void rows_insert_many(Relation relation, TupleTableSlot **slots, int num_slots,
                             CommandId command, int options, struct BulkInsertStateData *bulk);
extern void rows_insert(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                        struct BulkInsertStateData *bulk);

extern TM_Result rows_delete(Relation relation, ItemPointer tid, CommandId command,
                             Snapshot snapshot, Snapshot crosscheck, bool wait,
                             TM_FailureData *failure, bool changing_partition);
extern TM_Result rows_update(Relation relation, ItemPointer tid, TupleTableSlot *slot,
                             CommandId command, Snapshot snapshot, Snapshot crosscheck, bool wait,
                             TM_FailureData *failure, LockTupleMode *mode,
                             TU_UpdateIndexes *update_indexes);
extern TM_Result rows_lock(Relation relation, ItemPointer tid, Snapshot snapshot,
                           TupleTableSlot *slot, CommandId command, LockTupleMode mode,
                           LockWaitPolicy wait, uint8 flags, TM_FailureData *failure);
