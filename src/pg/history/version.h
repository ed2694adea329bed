/* Past versions of lake tables of either kind. Nothing here checks privileges. */
#pragma once

#include "datatype/timestamp.h"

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
 * snapshot, and no version that is too new for that exists. Columns added since read as NULL. Raises
 * an error if the relation is not a Delta table, if the version is gone or yet to come, or if a
 * column's type has changed since. The source has no TIDs.
 */
extern LakeSource *version_open_source(Relation relation, VersionRequest request);
