#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/maintenance/guarded.h"
#include "pg/maintenance/journal.h"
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

bool
run_guarded(Oid relid, MaintenanceTask task, void (*work)(void *), void *argument)
{
	JournalEntry failure = {
	    .relid = relid, .task = task, .started_at = GetCurrentTimestamp(), .automatic = true};
	ErrorData *error = run_in_subtransaction(work, argument);
	const char *name;

	if (error == NULL)
		return true;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	name = get_rel_name(relid);
	if (name == NULL)
		return false;

	/* The error may quote values that this user must not read. */
	ereport(
	    WARNING, errcode(error->sqlerrcode),
	    errmsg("%s of lake table \"%s\" failed", task_name(task), name),
	    errdetail_log("%s", error->message),
	    errhint("The transaction is not affected. See carbonlake.maintenance_log for the cause."));
	failure.error = error->message;
	journal_record(&failure);
	return false;
}
