/*
 * The maintenance that runs as a transaction commits: that of writers while no worker runs, and
 * that which VACUUM has put off. It comes before the commit takes any lock, and cannot fail it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/foreign/target.h"
#include "pg/maintenance/erase.h"
#include "pg/maintenance/guarded.h"
#include "pg/maintenance/maintain.h"
#include "pg/maintenance/staged.h"
#include "pg/maintenance/worker.h"
#include "pg/native/changes.h"
#include "pg/write/transaction.h"

/* A look at a table costs in proportion to its files, so a commit takes one for this many. */
#define FILES_PER_LOOK 1000

/* After a failure, a backend makes this many commits before it tries that table again. */
#define COMMITS_AFTER_FAILURE 100

typedef struct Chore
{
	Oid relid;
	Compaction *compaction; /* Between its rewrite and its finish. */
} Chore;

/* The OIDs of the tables that the running VACUUM has been through, in TopMemoryContext. */
static List *vacuumed;

static Oid failed_relid;
static int commits_to_skip;

static bool
is_worth_a_look(Relation relation)
{
	static uint64 num_commits;
	const NativeTable *table = catalog_find_table(RelationGetRelid(relation));
	int64 num_files = table != NULL ? catalog_find_version(table, SnapshotSelf, NULL).num_files : 0;

	return num_commits++ % (num_files / FILES_PER_LOOK + 1) == 0;
}

static void
compact_for_writer(void *argument)
{
	Relation relation = relation_open(((const Chore *) argument)->relid, AccessShareLock);
	Compaction *compaction = NULL;

	if (maintain_is_automatic(relation) && is_worth_a_look(relation))
		compaction = compaction_try(relation, (cl_compaction_request){.mode = CL_COMPACT_WRITER});
	relation_close(relation, NoLock);
	if (compaction == NULL)
		return;

	/* The work is short, and is not to be wasted. */
	if (!lock_out_removers(compaction->subject, PATIENCE_NONE))
	{
		unlock_compaction(compaction->subject->relid);
		compaction_free(compaction);
		return;
	}
	compaction_rewrite(compaction);
	(void) compaction_finish(compaction, PATIENCE_NONE);
}

void
maintain_after_write(Oid relid)
{
	if (worker_is_running() || staged_has(relid) ||
	    (relid == failed_relid && commits_to_skip-- > 0))
		return;
	if (run_guarded(relid, TASK_MINOR_COMPACTION, compact_for_writer, &(Chore){relid}))
		return;
	failed_relid = relid;
	commits_to_skip = COMMITS_AFTER_FAILURE;
}

static void
maintain_written_tables(void)
{
	ListCell *cell;

	foreach (cell, changes_list())
	{
		const TableChanges *changes = lfirst(cell);

		if (changes->shape == NULL && changes->dropped == InvalidSubTransactionId &&
		    !writes_are_empty(changes->writes) && !writes_count(changes->writes).replaced)
			maintain_after_write(changes->table->relid);
	}
	/* A foreign table's compaction commits first, so deletions would name files that are gone. */
	foreach (cell, target_list())
	{
		const Target *target = lfirst(cell);

		if (target->pinned == InvalidSubTransactionId && !writes_are_empty(target->writes) &&
		    SearchSysCacheExists1(RELOID, ObjectIdGetDatum(target->relid)))
			maintain_after_write(target->relid);
	}
}

void
maintain_after_vacuum(Relation relation)
{
	MemoryContext previous;

	if (MyBackendType == B_AUTOVAC_WORKER &&
	    (worker_is_running() || !maintain_is_automatic(relation)))
		return;
	previous = MemoryContextSwitchTo(TopMemoryContext);
	vacuumed = lappend_oid(vacuumed, RelationGetRelid(relation));
	MemoryContextSwitchTo(previous);
}

/* NULL if the table has gone or is locked since VACUUM left it, or is not ours to change. */
static Relation
reopen_vacuumed(Oid relid)
{
	Relation relation;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return NULL;
	relation = try_relation_open(relid, NoLock);
	if (relation != NULL && native_is_table(relation) && subject_is_ours(relation))
		return relation;
	if (relation != NULL)
		relation_close(relation, NoLock);
	UnlockRelationOid(relid, AccessShareLock);
	return NULL;
}

static void
delete_expired(void *argument)
{
	Relation relation = reopen_vacuumed(((const Chore *) argument)->relid);

	if (relation == NULL)
		return;
	(void) maintain_vacuum(relation);
	relation_close(relation, AccessShareLock);
}

static void
rewrite_vacuumed(void *argument)
{
	Chore *chore = argument;
	Relation relation = reopen_vacuumed(chore->relid);
	Compaction *compaction;

	if (relation == NULL)
		return;
	compaction = compaction_try(relation, (cl_compaction_request){.mode = CL_COMPACT_MINOR});
	relation_close(relation, compaction != NULL ? NoLock : AccessShareLock);
	if (compaction != NULL)
		compaction_rewrite(compaction);
	chore->compaction = compaction;
}

static void
finish_vacuumed(void *argument)
{
	(void) compaction_finish(((Chore *) argument)->compaction, PATIENCE_BRIEF);
}

/* Writers are locked out only once every table has been rewritten. */
static void
maintain_vacuumed_tables(void)
{
	int count = list_length(vacuumed);
	Chore *chores = palloc0(count * sizeof(Chore));

	for (int i = 0; i < count; i++)
		chores[i].relid = list_nth_oid(vacuumed, i);
	list_free(vacuumed);
	vacuumed = NIL;
	for (int i = 0; i < count && !XactReadOnly; i++)
	{
		(void) run_guarded(chores[i].relid, TASK_VACUUM, delete_expired, &chores[i]);
		if (MyBackendType != B_AUTOVAC_WORKER)
			(void) run_guarded(chores[i].relid, TASK_MINOR_COMPACTION, rewrite_vacuumed,
			                   &chores[i]);
	}
	for (int i = 0; i < count; i++)
	{
		if (chores[i].compaction != NULL)
			(void) run_guarded(chores[i].relid, TASK_MINOR_COMPACTION, finish_vacuumed, &chores[i]);
	}
}

/*
 * Other snapshots ignore a transaction that vacuums, so a row that it wrote could be lost. VACUUM
 * always ends with an ordinary one.
 */
static void
before_commit(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	if (vacuumed != NIL && !(MyProc->statusFlags & PROC_IN_VACUUM))
		maintain_vacuumed_tables();
	maintain_written_tables();
	MemoryContextSwitchTo(previous);
}

static void
keep_chores(SubTransactionId aborted)
{
}

static void
end_chores(bool committed)
{
	if (committed)
		return;
	list_free(vacuumed);
	vacuumed = NIL;
}

void
maintain_init_early(void)
{
	static const CommitSteps steps = {
	    .commit = before_commit, .roll_back = keep_chores, .end = end_chores};

	transaction_add_steps(&steps);
	locks_init();
	erase_init();
}

void
maintain_init_late(void)
{
	staged_init();
}
