/*
 * A native table's committed versions: as snapshots of the core, and as files in _delta_log.
 *
 * A transaction commits only after the versions before its own are published. So the catalog needs
 * no flag: all but the last transaction's versions are published, and those are if their files
 * exist.
 */
#pragma once

#include "carbonlake/change.h"
#include "pg/native/catalog.h"

/* Opens a committed version, for the life of the current memory context. NULL for NO_VERSION. */
extern cl_snapshot *log_open_snapshot(const NativeTable *table, int64 version);

/* The same for the newest version, whatever the transaction's snapshot. */
extern cl_snapshot *log_open_newest(const NativeTable *table);

/*
 * Finishes the publication of the versions up to `version`, which is committed, if this server may.
 * A failure to write is only a warning. Costs next to nothing once it has succeeded.
 */
extern void log_catch_up(const NativeTable *table, int64 version);

/* Keeps this backend's reads from publishing the first version of an adoption, before it commits.
 */
extern void log_withhold(const NativeTable *table, int64 version);

/*
 * Publishes the versions up to `newest`, whoever owns the table. CL_CONFLICT, perhaps without a
 * message, if the log has another, or has been vacuumed past it.
 */
extern cl_status log_publish_through(const NativeTable *table, int64 newest);

/* Finds whether another writer has taken the log beyond our version `newest`. */
extern cl_status log_has_later_version(const NativeTable *table, int64 newest, bool *found);

/*
 * Raises an error unless the log ends, or can be made to end, with our version `newest`. Every
 * commit calls this first, which also keeps standbys' logs without gaps.
 */
extern void log_check_ends_with(const NativeTable *table, int64 newest);

/* Publishes the version that this transaction has just committed, and its checkpoint. Only warns.
 */
extern void log_publish_committed(const NativeTable *table, const cl_change_result *commit);
