/*
 * Finds and deletes single rows of a table's tail. Each takes a TID for which tid_to_tail_row() is
 * true, and which a user may have made up. The heap's own MVCC follows commands and savepoints.
 */
#pragma once

#include "utils/relcache.h"

#include "carbonlake/tail.h"
#include "pg/compat.h"
#include "pg/write/command.h"

/* A NULL or dirty snapshot sees the newest rows, and SnapshotAny deleted ones too. */
extern bool tail_row_is_visible(Relation relation, ItemPointer tid, Snapshot snapshot);

/* A value for each field, even of a deleted row, or NULL. They last until the next call. */
extern const cl_value *tail_row_fetch(Relation relation, ItemPointer tid,
                                      const cl_tail_format *format);

/* The command of this transaction that has deleted the row, if any. */
extern Deleter tail_row_find_deleter(Relation relation, ItemPointer tid);

/* The caller holds the writer lock. A row that another transaction has removed is error 40001. */
extern void tail_row_delete(Relation relation, ItemPointer tid, Deleter deleter);

extern void tail_row_report_conflict(Relation relation) pg_attribute_noreturn();

extern void tail_rows_end_transaction(void);
