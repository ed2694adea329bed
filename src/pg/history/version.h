/* Past versions of lake tables of either kind. Nothing here checks privileges. */
#pragma once

#include "datatype/timestamp.h"

#include "carbonlake/history.h"
#include "pg/native/catalog.h"
#include "pg/relation.h"

/* A version by its number or, if `by_time`, the newest that was committed by `time`. */
typedef struct VersionRequest
{
	bool by_time;
	int64 version;
	TimestampTz time;
} VersionRequest;

/* From two SQL arguments. Raises an error unless exactly one is given, that is, not NULL. */
extern VersionRequest version_request(NullableDatum version, NullableDatum time);

/*
 * Opens the committed rows of a version, in the current memory context. It needs an active
 * snapshot, and no version that is too new for that exists. Columns added since read as NULL.
 * Raises an error if the relation is not a Delta table, if the version is gone or yet to come, or
 * if a column's type has changed since. Only a native table's source has TIDs.
 */
extern LakeSource *version_open_source(Relation relation, VersionRequest request);

/* The steps of that, for those who need more. All results are in the current memory context. */

typedef struct VersionedTable
{
	Relation relation;
	const NativeTable *native; /* NULL for a foreign table. */
	int64 version;             /* The newest that the active snapshot sees, or NO_VERSION. */
	cl_snapshot *current;      /* That version in today's columns, or NULL. */
} VersionedTable;

/* Raises an error unless the relation is a lake table. Reads nothing of it. */
extern void version_check_table(Relation relation);

extern VersionedTable version_open_table(Relation relation);

/* The table must have a version. */
extern cl_history *version_open_history(const VersionedTable *table);

/* A version's number, which is no later than the table's. */
extern int64 version_resolve(const VersionedTable *table, VersionRequest request);

/* A version with the columns that it had; and then with those of today. */
extern cl_snapshot *version_open_snapshot(const VersionedTable *table, int64 version);
extern cl_snapshot *version_align(const VersionedTable *table, const cl_snapshot *past);

/* The snapshot has today's columns. */
extern LakeSource *version_make_source(const VersionedTable *table, cl_snapshot *snapshot);
