/* The rows that a transaction has inserted into one table, and which of them each command sees. */
#pragma once

#include "pg/write/marks.h"

typedef struct PendingRows PendingRows;

/* Lives in a child of `parent`. Deleting that removes its files, unless they were kept. */
extern PendingRows *pending_create(const cl_schema *schema, const cl_write_options *table_options,
                                   const cl_pending *model, MemoryContext parent);
extern void pending_free(PendingRows *rows);

/* Copies a row, and returns its arrival number. */
extern uint64 pending_insert(PendingRows *rows, const cl_value *row, CommandId command);

/* Where the rows are deleted. */
extern RowMarks *pending_marks(const PendingRows *rows);

/* Undoes the work of an aborted subtransaction. Cannot fail. */
extern void pending_roll_back(PendingRows *rows, SubTransactionId aborted);

/* The rows that are not deleted; and those of them that are new versions of committed rows. */
extern uint64 pending_count(const PendingRows *rows);
extern int64 pending_count_successors(const PendingRows *rows);

/* Whether the snapshot sees the row's insertion, whatever became of it. */
extern bool pending_was_inserted(const PendingRows *rows, uint64 arrival, Snapshot snapshot);
extern void pending_add_to_source(PendingRows *rows, Snapshot snapshot, cl_source *source);

/* The values of a row that was inserted. They last until the next call on `rows`. */
extern const cl_value *pending_fetch(PendingRows *rows, uint64 arrival);

/* Gives each row that is not deleted to `visit`, until that returns false. Says whether it never
 * did. */
typedef bool (*RowVisitor)(const cl_value *row, void *argument);
extern bool pending_visit(PendingRows *rows, RowVisitor visit, void *argument);

/* Sorts the rows into files now, if the commands from `first_command` on were a bulk load. */
extern void pending_end_load(PendingRows *rows, CommandId first_command);

/* For the commit: forgets the deleted rows, and returns the core's handle on the rest. */
extern cl_pending *pending_settle(PendingRows *rows);
extern void pending_keep_files(PendingRows *rows);
