/*
 * A version's record of the waiting rows that it has taken.
 *
 * The log can have a version whose transaction this server lacks: after a failover to a standby
 * that was behind, or a crash during release(). Its rows are then in the tail too, and reclaim()
 * must take them out. Listing them would take too much room. So a version that takes any row
 * empties the tail as one snapshot sees it, and names that snapshot in its parameter
 * "carbonlake.tail":
 *
 *   the time; the snapshot's xmax; each transaction that was in progress
 *
 * These are decimal, with spaces between them. The time is a TimestampTz, and a transaction is
 * given as the first position of its rows. A recovered server may use a transaction id again, and
 * the time tells such rows apart. A version that had to leave rows behind has "some" instead.
 */
#pragma once

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "pg/write/writes.h"

typedef struct TailMark TailMark;

/* Says that no row is left of those that `emptied` sees; or, for NULL, that some are. */
extern void mark_version(TableWrites *writes, Snapshot emptied);

/*
 * The newest mark that holds for this server's tail, among the last `num_versions` of a log. It is
 * in writes_context(), or NULL. Clears `is_exact` if they may have taken other rows too.
 */
extern const TailMark *mark_find(const cl_snapshot *newest, int64 num_versions, bool *is_exact);

/* Whether the row had left the tail by the marked version. */
extern bool mark_covers(const TailMark *mark, int64 position, TimestampTz stored_at);
