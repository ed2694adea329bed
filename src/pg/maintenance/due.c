#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/maintenance/due.h"
#include "pg/maintenance/maintain.h"
#include "pg/relation.h"
#include "pg/stream/stream.h"
#include "pg/subtransaction.h"

const MaintenanceTask upkeep_tasks[NUM_UPKEEP_TASKS] = {TASK_MINOR_COMPACTION, TASK_CHECKPOINT,
                                                        TASK_VACUUM, TASK_ANALYZE};

Relation
due_open_table(Oid relid, bool *busy)
{
	Relation relation;

	*busy = !ConditionalLockRelationOid(relid, AccessShareLock);
	if (*busy)
		return NULL;
	relation = try_relation_open(relid, NoLock);
	if (relation == NULL || (relation->rd_rel->relpersistence != RELPERSISTENCE_TEMP &&
	                         (native_is_table(relation) || foreign_is_table(relation))))
		return relation;
	relation_close(relation, AccessShareLock);
	return NULL;
}

/*
 * By autovacuum's thresholds. Other engines' changes to a foreign table are in no counter, and a
 * crash resets the counters, so a change in the number of rows counts too.
 */
static bool
analyze_is_due(Relation relation)
{
	const PgStat_StatTabEntry *counts = pgstat_fetch_stat_tabentry(RelationGetRelid(relation));
	double analyzed_rows = Max(relation->rd_rel->reltuples, 0);
	double rows = (native_is_table(relation) ? native_size(relation) : foreign_size(relation)).rows;
	double changes = counts != NULL ? (double) counts->mod_since_analyze : 0;

	return Max(changes, fabs(rows - analyzed_rows)) >
	       autovacuum_anl_thresh + autovacuum_anl_scale * analyzed_rows;
}

bool
due_now(Relation relation, MaintenanceTask task)
{
	switch (task)
	{
		case TASK_FLUSH:
			return stream_flush_due_at(RelationGetRelid(relation)) <= GetCurrentTimestamp();
		case TASK_MINOR_COMPACTION:
			return maintain_compaction_is_due(relation);
		case TASK_CHECKPOINT:
			return maintain_checkpoint_is_due(relation);
		case TASK_VACUUM:
			return maintain_vacuum_is_due(relation);
		case TASK_ANALYZE:
			return analyze_is_due(relation);
		default:
			return false;
	}
}

static ArrayType *
list_due_tasks(Relation relation)
{
	Datum names[1 + NUM_UPKEEP_TASKS];
	int count = 0;

	if (due_now(relation, TASK_FLUSH))
		names[count++] = CStringGetTextDatum(task_name(TASK_FLUSH));
	for (int i = 0; i < NUM_UPKEEP_TASKS; i++)
	{
		if (due_now(relation, upkeep_tasks[i]))
			names[count++] = CStringGetTextDatum(task_name(upkeep_tasks[i]));
	}
	return construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT);
}

typedef struct Inquiry
{
	Oid relid;
	ArrayType *tasks;
} Inquiry;

/* Returns false, because rolling back lets go of the lock. */
static bool
inquire(void *argument)
{
	Inquiry *inquiry = argument;
	bool busy;
	Relation relation = due_open_table(inquiry->relid, &busy);

	if (relation != NULL)
	{
		inquiry->tasks = list_due_tasks(relation);
		relation_close(relation, NoLock);
	}
	return false;
}

/* NULL if the table is locked or cannot be read, as one table must not break the view of all. */
static ArrayType *
try_listing_due_tasks(Oid relid)
{
	Inquiry inquiry = {relid};
	ErrorData *error;

	(void) subtransaction_try(inquire, &inquiry, &error);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return inquiry.tasks;
}

PG_FUNCTION_INFO_V1(carbonlake_maintenance_due);

Datum
carbonlake_maintenance_due(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	ArrayType *tasks = NULL;

	if (!RecoveryInProgress() && SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
	    object_ownercheck(RelationRelationId, relid, GetUserId()))
		tasks = try_listing_due_tasks(relid);
	if (tasks == NULL)
		PG_RETURN_NULL();
	PG_RETURN_ARRAYTYPE_P(tasks);
}
