/* The committed rows that a transaction has deleted. */
#pragma once

#include "carbonlake/table.h"
#include "carbonlake/write.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Compressed positions, for each data file of one table. A row is named by a snapshot and its row
 * id there, and remembered by its file's path, so one set can take rows from several versions. The
 * set does not keep the snapshot.
 */
typedef struct cl_deletions cl_deletions;

cl_status cl_deletions_create(cl_deletions** out);
void cl_deletions_free(cl_deletions* deletions);

/* The row must be live in `snapshot`. `added`, unless NULL, tells whether it is new to the set. */
cl_status cl_deletions_add(cl_deletions* deletions, const cl_snapshot* snapshot, int64_t row_id,
                           bool* added);

/*
 * Adds every live row of file `index`, without reading them. `num_added` counts those that are new
 * to this set.
 */
cl_status cl_deletions_add_file(cl_deletions* deletions, const cl_snapshot* snapshot, int64_t index,
                                int64_t* num_added);

cl_status cl_deletions_contains(const cl_deletions* deletions, const cl_snapshot* snapshot,
                                int64_t row_id, bool* out);

/* Adds the rows of `from`. Files that `into` lacks are shared until either set changes them. */
cl_status cl_deletions_merge(cl_deletions* into, const cl_deletions* from);

/*
 * Hides the rows, as they are now, from a source that cl_source_create() made. Row ids do not
 * change. May be called once for each of several sets. Gives CL_CONFLICT if another transaction has
 * changed one of their files, since the rows might then show elsewhere.
 */
cl_status cl_source_hide(cl_source* source, const cl_deletions* deletions);

/*
 * For a table without deletion vectors; call it before cl_pending_finish(). Appends the surviving
 * rows of each touched file to `pending`, which has the snapshot's schema, and marks those files as
 * replaced. After this, or a failure, the set is good only for a commit.
 */
cl_status cl_deletions_rewrite(cl_deletions* deletions, const cl_snapshot* snapshot,
                               cl_pending* pending);

#ifdef __cplusplus
}
#endif
