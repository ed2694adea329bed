#pragma once

#include "nodes/pg_list.h"
#include "utils/relcache.h"

#define TABLE_RETENTION (-1)

typedef struct VacuumRequest
{
	int64 retain_us; /* Or TABLE_RETENTION. */
	bool dry_run;
	bool force;     /* Lets a foreign table keep less than it has promised other engines. */
	bool automatic; /* For the journal. */
} VacuumRequest;

/*
 * Deletes what has expired, and returns the number of files. Appends their paths to `paths`, unless
 * that is NULL. The caller holds VACUUM_LOCK, and has checked privileges.
 */
extern int64 vacuum_lake_table(Relation relation, VacuumRequest request, List **paths);

/* Conflicts with a restore, which brings removed files back, and with no reader or other writer. */
#define VACUUM_LOCK RowExclusiveLock
