#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "storage/proc.h"

#include "pg/maintenance/guarded.h"
#include "pg/maintenance/locks.h"
#include "pg/native/queue.h"

/* These locks are on the table as an object, whose part 0 is its commit lock. */
#define COMPACTION_PART 1
#define REMOVERS_PART 2

#define BRIEF_WAIT_MS 3000

static ExecutorStart_hook_type next_executor_start;

static bool
lock_part(Oid relid, uint16 part, bool wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, relid, part);
	return LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

bool
lock_compaction(Oid relid, bool wait)
{
	return lock_part(relid, COMPACTION_PART, wait);
}

void
unlock_compaction(Oid relid)
{
	UnlockDatabaseObject(RelationRelationId, relid, COMPACTION_PART, ExclusiveLock);
}

static bool
lock_removers_once(const Subject *subject, bool wait)
{
	if (subject->native == NULL)
		return lock_part(subject->relid, REMOVERS_PART, wait);
	if (!wait)
		return ConditionalLockRelationOid(subject->relid, WRITER_LOCK);
	LockRelationOid(subject->relid, WRITER_LOCK);
	return true;
}

static void
wait_for_removers(void *subject)
{
	(void) lock_removers_once(subject, true);
}

/* It joins the queue, since a lock that passes from one writer to the next is never found free. */
static bool
wait_briefly(const Subject *subject)
{
	int timeout_ms = LockTimeout;
	ErrorData *error;

	LockTimeout = BRIEF_WAIT_MS;
	error = run_in_subtransaction(wait_for_removers, (void *) subject);
	LockTimeout = timeout_ms;
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
	    error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	return error == NULL;
}

bool
lock_out_removers(const Subject *subject, Patience patience)
{
	return lock_removers_once(subject, patience == PATIENCE_FULL) ||
	       (patience == PATIENCE_BRIEF && wait_briefly(subject));
}

void
admit_removers(const Subject *subject)
{
	if (subject->native == NULL)
		UnlockDatabaseObject(RelationRelationId, subject->relid, REMOVERS_PART, ExclusiveLock);
	else
		UnlockRelationOid(subject->relid, WRITER_LOCK);
}

/*
 * Writers of a foreign table share the lock, and so stay optimistic among themselves. They take it
 * before the executor opens the table's version.
 */
static void
executor_start(QueryDesc *query, int flags)
{
	const PlannedStmt *plan = query->plannedstmt;
	ListCell *cell;

	/* The executor is about to refuse a read-only transaction, and a standby has no such lock. */
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY) && !XactReadOnly &&
	    (plan->commandType != CMD_INSERT || plan->hasModifyingCTE))
	{
		foreach (cell, plan->resultRelations)
		{
			const RangeTblEntry *entry = rt_fetch(lfirst_int(cell), plan->rtable);

			if (entry->relkind == RELKIND_FOREIGN_TABLE)
				LockDatabaseObject(RelationRelationId, entry->relid, REMOVERS_PART, ShareLock);
		}
	}
	next_executor_start(query, flags);
}

void
locks_init(void)
{
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
}
