/*
 * The rows that a transaction has inserted into one table, and which of them each command sees.
 *
 * Subtransaction ids grow, so the work of a subtransaction that is still open, and of all its
 * children, is whatever has an id no less than its own. Nothing needs doing when one commits.
 */
#pragma once

#include "executor/tuptable.h"
#include "utils/snapshot.h"

#include "pg/native/catalog.h"

typedef struct PendingRows PendingRows;

/* Lives in a child of `parent`. Deleting that removes its files, unless they were kept. */
extern PendingRows *pending_create(Relation relation, const NativeTable *table,
                                   MemoryContext parent);
extern void pending_free(PendingRows *rows);

/* Copies the rows, and sets each slot's TID. */
extern void pending_insert(PendingRows *rows, TupleTableSlot **slots, int num_slots,
                           CommandId command);

/* Discards the rows of an aborted subtransaction. Cannot fail. */
extern void pending_roll_back(PendingRows *rows, SubTransactionId aborted);

extern uint64 pending_count(const PendingRows *rows);

/* A NULL or non-MVCC snapshot sees every row that is not discarded. */
extern bool pending_is_visible(const PendingRows *rows, uint64 arrival, Snapshot snapshot);
extern void pending_add_to_source(PendingRows *rows, Snapshot snapshot, cl_source *source);

/* Stores a row that is not discarded in a slot of the table's, which gets its own copy. */
extern void pending_fetch(PendingRows *rows, uint64 arrival, TupleTableSlot *slot);

/* Sorts the rows into files now, if the commands from `first_command` on were a bulk load. */
extern void pending_end_load(PendingRows *rows, CommandId first_command);

/* As cl_pending_finish() and cl_pending_keep_files(). */
extern void pending_finish(PendingRows *rows, const cl_data_file **files, int *num_files);
extern void pending_keep_files(PendingRows *rows);
