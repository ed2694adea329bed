#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/maintenance/guarded.h"
#include "pg/maintenance/journal.h"

ErrorData *
run_in_subtransaction(void (*work)(void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		work(argument);
		PopActiveSnapshot();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	if (error == NULL)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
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
