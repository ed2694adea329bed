#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/maintenance/guarded.h"
#include "pg/subtransaction.h"

typedef struct GuardedWork
{
	void (*run)(void *);
	void *argument;
} GuardedWork;

static bool
run_with_snapshot(void *argument)
{
	const GuardedWork *work = argument;

	PushActiveSnapshot(GetTransactionSnapshot());
	work->run(work->argument);
	PopActiveSnapshot();
	return true;
}

ErrorData *
run_in_subtransaction(void (*work)(void *), void *argument)
{
	ErrorData *error;

	(void) subtransaction_try(run_with_snapshot, &(GuardedWork){work, argument}, &error);
	return error;
}

void
guarded_report(const JournalEntry *failure)
{
	const char *name = get_rel_name(failure->relid);

	if (name == NULL)
		return;

	/* The error may quote values that this user must not read. */
	ereport(
	    WARNING, errmsg("%s of lake table \"%s\" failed", task_name(failure->task), name),
	    errdetail_log("%s", failure->error),
	    errhint("The transaction is not affected. See carbonlake.maintenance_log for the cause."));
	journal_record(failure);
}

bool
run_guarded(Oid relid, MaintenanceTask task, void (*work)(void *), void *argument)
{
	JournalEntry failure = {
	    .relid = relid, .task = task, .started_at = GetCurrentTimestamp(), .automatic = true};
	ErrorData *error = run_in_subtransaction(work, argument);

	if (error == NULL)
		return true;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	failure.error = error->message;
	guarded_report(&failure);
	return false;
}
