/* What handover.c offers the commit. */
#pragma once

#include "pg/native/changes.h"
#include "pg/stream/stream.h"

/* A handover is due once the tail has this many rows, or bytes. */
#define FLUSH_ROWS 32768
#define FLUSH_BYTES (INT64CONST(32) << 20)

/* One that nobody asked for moves at most this many times that. */
#define MAX_FLUSH_FACTOR 4

/* DT_NOEND if no row waits. */
extern TimestampTz handover_due_at(StreamBacklog backlog, int64 interval_us);

/* Whether the tail has `factor` times the rows or the bytes that make a handover due. */
extern bool handover_is_large(StreamBacklog backlog, int factor);

/* For an inserter's pre-commit: hands over the newest rows if the lock is free. False if none. */
extern bool handover_try(Relation relation);

/* Appends the TableChanges of the transaction's handovers, if they are not in the list. */
extern List *handover_add_tables(List *tables);

/*
 * For the pre-commit of a table whose new rows do not go to the tail. Empties the tail if the
 * transaction has taken a row from it. If it has replaced or overwritten rows, the tail first
 * becomes a version of its own, from which restore() can bring them back.
 */
extern void handover_finish(Relation relation, const TableChanges *changes);

/* Records in the journal the transaction's handovers, whose files have been written. */
extern void handover_report(void);

/* Forgets those of an aborted subtransaction. Cannot fail. */
extern void handover_roll_back(SubTransactionId aborted);
