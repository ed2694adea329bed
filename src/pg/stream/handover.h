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

/* As stream_flush() without waiting, for an inserter's pre-commit. It takes the newest rows. */
extern int64 handover_try(Relation relation);

/*
 * Empties the tail of a table whose rows the committing transaction has replaced. They become a
 * version before its own, from which restore() can bring them back. Inserters are locked out.
 */
extern void handover_replaced(const TableChanges *changes);

/* Records in the journal the transaction's handovers, whose files have been written. */
extern void handover_report(void);

/* Forgets those of an aborted subtransaction. Cannot fail. */
extern void handover_roll_back(SubTransactionId aborted);
