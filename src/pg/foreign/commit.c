/*
 * Commits to the logs of foreign tables, as the last thing before PostgreSQL commits.
 *
 * A version in a log cannot be taken back. So all files are written before any log is, and the
 * changes that can conflict go before those that only append.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/write/transaction.h"

typedef struct LogCommit
{
	const Target *target;
	cl_change *change; /* NULL if no row has changed. */
	cl_change_result result;
} LogCommit;

/* Of LogCommit, in writes_context(), from the pre-commit to the end of the transaction. */
static List *commits;

/* The first table whose log the transaction has, or may have, changed. */
static const Target *first_committed;

static bool
is_changed(const Target *target)
{
	return target->first_actions.size > 0 || !writes_are_empty(target->writes);
}

static bool
has_changes(void)
{
	ListCell *cell;

	foreach (cell, target_list())
	{
		if (is_changed(lfirst(cell)))
			return true;
	}
	return false;
}

static cl_isolation
isolation_of(const Target *target)
{
	const char *level = cl_snapshot_property(target->base, "delta.isolationLevel");

	return target->pinned != InvalidSubTransactionId && level != NULL &&
	               pg_strcasecmp(level, "Serializable") == 0
	           ? CL_ISOLATION_SERIALIZABLE
	           : CL_ISOLATION_WRITE_SERIALIZABLE;
}

static LogCommit *
prepare(const Target *target)
{
	LogCommit *commit = palloc0(sizeof(LogCommit));

	commit->target = target;
	if (!writes_are_empty(target->writes))
	{
		cl_change **change = LAKE_OWNER(cl_change, CurrentMemoryContext);
		cl_change_request request = {.base = target->base,
		                             .isolation = isolation_of(target),
		                             .user_name = committing_user(),
		                             .transaction_id =
		                                 U64FromFullTransactionId(GetTopFullTransactionId())};

		writes_finish(target->writes, target->use_vectors, &request);
		lake_check(cl_change_prepare(&request, change));
		commit->change = *change;
	}
	return commit;
}

/* Once a log has changed, a client that tried again would apply a part of the transaction twice. */
static void
check_status(const Target *target, cl_status status)
{
	if (status == CL_CONFLICT && first_committed == NULL)
		ereport(
		    ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		    errmsg("could not serialize access due to concurrent update of foreign table \"%s\"",
		           target->name),
		    errdetail_internal("%s", lake_printable(cl_last_error()->detail)),
		    errhint("Run the transaction again."));
	if (status == CL_OK || first_committed == NULL)
	{
		lake_check(status);
		return;
	}
	ereport(ERROR, errcode(ERRCODE_T_R_STATEMENT_COMPLETION_UNKNOWN),
	        errmsg("could not complete the commit to foreign table \"%s\": %s", target->name,
	               lake_printable(cl_last_error()->message)),
	        errdetail("The transaction is rolled back, but whatever has reached the Delta log of "
	                  "foreign table \"%s\" stays.",
	                  first_committed->name),
	        errhint("Look at carbonlake.history() before you try again."));
}

static void
put_in_log(LogCommit *commit)
{
	const Target *target = commit->target;
	cl_status status;

	/* This version changes no row, so it does no harm if it stays behind. */
	if (target->first_actions.size > 0)
		check_status(target,
		             cl_log_publish(target->folder, target->first_version, target->first_actions));
	if (commit->change == NULL)
		return;

	status = cl_change_commit(commit->change, &commit->result);
	if (cl_change_may_have_committed(commit->change))
	{
		writes_keep_files(target->writes);
		if (first_committed == NULL)
		{
			/* Until the transaction ends: a cancel could now only part it from the log. */
			first_committed = target;
			HOLD_INTERRUPTS();
		}
	}
	check_status(target, status);
	if (commit->result.enabled_vectors)
		ereport(
		    NOTICE,
		    errmsg("foreign table \"%s\" now needs the Delta reader feature \"deletionVectors\"",
		           target->name),
		    errhint("Older engines cannot read it. With option \"deletion_vectors\" off, "
		            "changes need no feature."));
}

static void
commit_targets(void)
{
	MemoryContext previous;
	ListCell *cell;

	if (!has_changes())
		return;
	previous = MemoryContextSwitchTo(writes_context());
	foreach (cell, target_list())
	{
		const Target *target = lfirst(cell);

		if (is_changed(target))
			commits = target->pinned != InvalidSubTransactionId ? lcons(prepare(target), commits)
			                                                    : lappend(commits, prepare(target));
	}
	foreach (cell, commits)
		put_in_log(lfirst(cell));
	MemoryContextSwitchTo(previous);
}

static void
write_checkpoints(void)
{
	ListCell *cell;

	/* PostgreSQL holds interrupts itself by now. An error would have released our hold. */
	if (first_committed != NULL)
		RESUME_INTERRUPTS();
	foreach (cell, commits)
	{
		const LogCommit *commit = lfirst(cell);
		cl_status status = CL_OK;

		if (commit->result.checkpoint_due)
			status = cl_log_checkpoint(commit->target->folder, commit->result.version);
		if (status != CL_OK)
			lake_report(WARNING, status);
	}
}

static void
end_transaction(bool committed)
{
	commits = NIL;
	first_committed = NULL;
	target_end();
}

const char *
committing_user(void)
{
	const char *user = GetUserNameFromId(GetUserId(), true);

	return lake_to_utf8(user != NULL ? user : "");
}

void
commit_register(void)
{
	static const CommitSteps steps = {.commit = commit_targets,
	                                  .has_changes = has_changes,
	                                  .committed = write_checkpoints,
	                                  .roll_back = target_roll_back,
	                                  .end = end_transaction};

	transaction_add_steps(&steps);
}
