#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/maintenance/erase.h"
#include "pg/maintenance/guarded.h"
#include "pg/maintenance/staged.h"
#include "pg/native/commit.h"
#include "pg/write/transaction.h"

typedef struct Staged
{
	Compaction *compaction;
	SubTransactionId subtransaction;
	List *cache_folders;
	int64 version; /* Of a purge, once the commit has begun. */
} Staged;

/* Of Staged, oldest first, in writes_context(). */
static List *all_staged;

void
staged_add(Compaction *compaction, List *cache_folders)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	Staged *staged = palloc(sizeof(Staged));

	*staged = (Staged){compaction, GetCurrentSubTransactionId(), copyObjectImpl(cache_folders),
	                   NO_VERSION};
	all_staged = lappend(all_staged, staged);
	MemoryContextSetParent(compaction->context, writes_context());
	MemoryContextSwitchTo(previous);
}

/* Nothing follows a purge. */
static Staged *
find_latest(Oid relid)
{
	for (int i = list_length(all_staged) - 1; i >= 0; i--)
	{
		Staged *staged = list_nth(all_staged, i);

		if (staged->compaction->subject->relid == relid)
			return staged;
	}
	return NULL;
}

bool
staged_has(Oid relid)
{
	return find_latest(relid) != NULL;
}

bool
staged_has_purge(Oid relid)
{
	return staged_has(relid) && find_latest(relid)->compaction->mode == CL_COMPACT_PURGE;
}

/* The transaction's own version may have deleted rows, or replaced the columns. */
static cl_change *
make_compaction(const cl_snapshot *newest, void *argument)
{
	const Subject *subject = ((const Compaction *) argument)->subject;
	List *compactions = NIL;
	ListCell *cell;

	foreach (cell, all_staged)
	{
		Compaction *compaction = ((Staged *) lfirst(cell))->compaction;
		bool complete = false;
		cl_status status;

		if (compaction->subject->relid != subject->relid)
			continue;
		status = cl_compaction_catch_up(compaction->core, newest, &complete);
		if (status != CL_CONFLICT)
		{
			lake_check(status);
			compactions = lappend(compactions, compaction);
		}
		if (!complete && !compaction->outcome.automatic)
			ereport(WARNING,
			        errmsg("lake table \"%s\" is not fully compacted, as this transaction has also "
			               "changed it",
			               subject->name),
			        errhint("Compact it in a transaction of its own."));
	}
	return compactions != NIL ? compaction_make_change(compactions) : NULL;
}

/* A version before ours could not leave the catalog yet, and might quote what is to be erased. */
static cl_change *
make_purge(const cl_snapshot *newest, void *argument)
{
	Compaction *purge = argument;

	if (snapshot_version(newest) != purge->version)
		erase_refuse_changed(purge->subject);
	return compaction_make_change(list_make1(purge));
}

static void
commit_compactions(void *latest)
{
	(void) commit_follow_up(((Compaction *) latest)->subject->native, make_compaction, latest);
}

static void
commit_purge(Staged *staged)
{
	const NativeTable *table = staged->compaction->subject->native;

	staged->version = commit_follow_up(table, make_purge, staged->compaction);
	PushActiveSnapshot(GetTransactionSnapshot());
	catalog_release_commits(table, staged->version);
	PopActiveSnapshot();
}

static int
compare_tables(const ListCell *left, const ListCell *right)
{
	Oid a = ((const Staged *) lfirst(left))->compaction->subject->relid;
	Oid b = ((const Staged *) lfirst(right))->compaction->subject->relid;

	return (a > b) - (a < b);
}

static void
commit_staged(void)
{
	List *in_order = list_copy(all_staged);
	ListCell *cell;

	/* As other commits take their locks. */
	list_sort(in_order, compare_tables);
	foreach (cell, in_order)
	{
		Staged *staged = lfirst(cell);
		Compaction *compaction = staged->compaction;
		Oid relid = compaction->subject->relid;
		const TableChanges *changes = changes_find(relid);

		if (staged != find_latest(relid))
			continue;
		if (changes != NULL && changes->dropped != InvalidSubTransactionId)
		{
			/* Its folder or its cached blocks could outlast the table, with nothing erased. */
			if (compaction->mode == CL_COMPACT_PURGE)
				erase_refuse_changed(compaction->subject);
			continue;
		}
		if (compaction->mode == CL_COMPACT_PURGE)
			commit_purge(staged);
		else if (compaction->mode == CL_COMPACT_WRITER)
			(void) run_guarded(relid, compaction->outcome.task, commit_compactions, compaction);
		else
			commit_compactions(compaction);
	}
}

static bool
has_staged(void)
{
	return all_staged != NIL;
}

/* The versions are published by now, and the tables are still locked. */
static void
finish_purges(void)
{
	ListCell *cell;

	foreach (cell, all_staged)
	{
		const Staged *staged = lfirst(cell);

		if (staged->version != NO_VERSION)
			erase_after_commit(staged->compaction->subject, staged->version, staged->cache_folders);
	}
}

static void
roll_back_staged(SubTransactionId aborted)
{
	ListCell *cell;

	foreach (cell, all_staged)
	{
		const Staged *staged = lfirst(cell);

		if (staged->subtransaction < aborted)
			continue;
		compaction_free(staged->compaction);
		all_staged = foreach_delete_current(all_staged, cell);
	}
}

static void
forget_staged(bool committed)
{
	all_staged = NIL;
}

void
staged_init(void)
{
	static const CommitSteps steps = {.commit = commit_staged,
	                                  .has_changes = has_staged,
	                                  .committed = finish_purges,
	                                  .roll_back = roll_back_staged,
	                                  .end = forget_staged};

	transaction_add_steps(&steps);
}
