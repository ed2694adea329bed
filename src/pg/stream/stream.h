/*
 * Streaming: the small inserts of a native table with flush_interval wait in the row tail, a heap
 * table, until a handover puts them in data files. docs/streaming.md describes it.
 *
 * A handover deletes rows from the tail, and makes them pending rows of the current transaction,
 * whose ordinary commit then writes them. So it rolls back as an INSERT does. A transaction that
 * drops a table, or calls writes_replace() on it, clears its tail by itself. One that removes any
 * row from a tail, and makes a version, takes the rest along: mark.h says why.
 *
 * Nothing here checks privileges.
 */
#pragma once

#include "datatype/timestamp.h"

#include "pg/native/catalog.h"
#include "pg/stream/mark.h"
#include "pg/write/writes.h"

typedef struct StreamBacklog
{
	int64 num_rows;
	int64 size_bytes;
	TimestampTz oldest; /* When the oldest row was committed. DT_NOEND if there is none. */
} StreamBacklog;

/*
 * The rows that wait, as `snapshot` sees them, or as of now for NULL. Takes any relation, and does
 * not lock it. Costs only as much as the rows that have come since this backend last asked.
 */
extern StreamBacklog stream_backlog(Oid relid, Snapshot snapshot);
extern StreamBacklog stream_backlog_of(const NativeTable *table, Snapshot snapshot);

/* When a handover is due, by age or size; perhaps in the past. DT_NOEND if no row waits. */
extern TimestampTz stream_flush_due_at(Oid relid);

/*
 * Takes the writer lock, hands over the rows that the transaction sees, and returns their number.
 * Without `all`, leaves what is beyond a bounded amount. No query of this backend may be using the
 * table. Records the handover in the journal.
 */
extern int64 stream_flush(Relation relation, bool all);

/*
 * For ALTER and the like: shuts out inserters until the transaction ends, and hands over every row.
 * The transaction's own rows then go to files too. Call it while the relation still has its old
 * columns and options. Does nothing to a table that has neither the option nor waiting rows.
 * Does not advance the command counter.
 */
extern void stream_flush_all(Relation relation);

/* For native_open_source(), once `fields` is set: adds the rows that wait. */
extern void stream_add_to_source(Relation relation, const NativeTable *table, Snapshot snapshot,
                                 LakeSource *source);

/*
 * For a table that stops being native, under AccessExclusiveLock: moves the rows that wait to
 * `writes`, which has that schema and may be NULL if there are none, and leaves no trace of a tail.
 */
extern void stream_release(Relation relation, const NativeTable *table, TableWrites *writes,
                           const cl_schema *schema);

/* Deletes the rows that a version from the log has, by its mark. Writers are locked out. */
extern void stream_drop_marked(const NativeTable *table, const TailMark *mark);

/* Registers the steps of the commit. They must follow those of native tables. */
extern void stream_init(void);
