/*
 * Makes the transactions that update, delete or lock a native table's rows take turns, through the
 * writer lock. That mode conflicts with itself, but not with readers or inserters, nor with the
 * lock that the parser has taken already.
 */
#pragma once

#include "access/tableam.h"
#include "executor/execdesc.h"
#include "nodes/pathnodes.h"

#define WRITER_LOCK ShareUpdateExclusiveLock

/*
 * While planning: takes the lock if the query needs it, and has a cached plan take it again. The
 * query's snapshot comes later, so under READ COMMITTED it sees what those ahead of it did.
 */
extern void queue_join(PlannerInfo *root, RelOptInfo *rel, Oid relid);

/*
 * Before the executor starts: renews a READ COMMITTED snapshot that is older than the lock.
 * EXPLAIN, COPY, DECLARE and the like take theirs before they plan.
 */
extern void queue_renew_snapshot(QueryDesc *query);

/* Exempts the query that is started next, whose snapshot is old on purpose but follows the lock. */
extern void queue_keep_snapshot(const QueryDesc *query);

/*
 * Before a row is deleted or locked: makes sure of the lock, and raises a serialization failure if
 * the row's file has changed since it was scanned, or is not the same in `crosscheck`. Only for
 * LockWaitSkip it returns false instead of waiting or failing.
 */
extern bool queue_claim_row(Relation relation, ItemPointer tid, Snapshot crosscheck,
                            LockWaitPolicy wait);

/* The same for all rows of the table, as `snapshot` sees them. False if some may have changed. */
extern bool queue_claim_table(Relation relation, Snapshot snapshot);
