#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/maintenance/compact.h"
#include "pg/maintenance/progress.h"
#include "pg/maintenance/staged.h"
#include "pg/native/changes.h"

/* Only other engines can make a compaction go round more than twice. */
#define MAX_ROUNDS 10

static bool
is_automatic(cl_compaction_mode mode)
{
	return mode == CL_COMPACT_WRITER || mode == CL_COMPACT_DUE;
}

static MaintenanceTask
task_of(cl_compaction_mode mode)
{
	if (mode == CL_COMPACT_PURGE)
		return TASK_PURGE;
	return mode == CL_COMPACT_MAJOR ? TASK_MAJOR_COMPACTION : TASK_MINOR_COMPACTION;
}

static void
check_may_compact(const Subject *subject, const cl_snapshot *newest)
{
	subject_check_writable(subject, newest);
	if (staged_has_purge(subject->relid))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		        errmsg("this transaction has already purged lake table \"%s\"", subject->name));
	/* The new files would have the wrong columns, or its own deletions would name old files. */
	if (subject->native != NULL ? changes_shape(subject->relid) != NULL
	                            : subject_loses_rows(subject))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		        errmsg("cannot compact lake table \"%s\", which this transaction has changed",
		               subject->name),
		        errhint("Commit first."));
}

static cl_compaction *
create_core(const Subject *subject, const cl_snapshot *newest, cl_compaction_request request)
{
	cl_compaction **core = LAKE_OWNER(cl_compaction, CurrentMemoryContext);
	cl_write_options options = subject_write_options(subject, newest);

	options.file_prefix = "";
	request.options = &options;
	request.keeps_layout = subject->native == NULL;
	lake_check(cl_compaction_create(newest, &request, core));
	return *core;
}

bool
compaction_is_due(Relation relation)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake compaction", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	const Subject *subject = subject_of(relation);
	const cl_snapshot *newest = subject_open_newest(subject);
	cl_file_totals planned = {0};

	if (newest != NULL && snapshot_version(newest) != NO_VERSION &&
	    changes_shape(subject->relid) == NULL)
		lake_check(cl_compaction_plan(
		    create_core(subject, newest, (cl_compaction_request){.mode = CL_COMPACT_DUE}),
		    &planned));
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return planned.num_files > 0;
}

Compaction *
compaction_plan(Relation relation, cl_compaction_request request)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake compaction", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Compaction *compaction = palloc(sizeof(Compaction));
	const Subject *subject = subject_of(relation);
	const cl_snapshot *newest = subject_open_newest(subject);

	*compaction = (Compaction){.context = context,
	                           .subject = subject,
	                           .mode = request.mode,
	                           .outcome = {.relid = subject->relid,
	                                       .task = task_of(request.mode),
	                                       .started_at = GetCurrentTimestamp(),
	                                       .automatic = is_automatic(request.mode)}};
	if (newest != NULL &&
	    (request.mode != CL_COMPACT_DUE || snapshot_version(newest) != NO_VERSION))
	{
		if (!is_automatic(request.mode))
			check_may_compact(subject, newest);
		compaction->version = snapshot_version(newest);
		compaction->core = create_core(subject, newest, request);
		lake_check(cl_compaction_plan(compaction->core, &compaction->planned));

		/* A writer has passed these checks, and the worker needs them only if there is work. */
		if (request.mode == CL_COMPACT_DUE && compaction->planned.num_files > 0)
			check_may_compact(subject, newest);
	}
	MemoryContextSwitchTo(previous);
	if (compaction->planned.num_files > 0 || (newest != NULL && request.mode == CL_COMPACT_PURGE))
		return compaction;
	compaction_free(compaction);
	return NULL;
}

Compaction *
compaction_try(Relation relation, cl_compaction_request request)
{
	Compaction *compaction;

	if (!lock_compaction(RelationGetRelid(relation), false))
		return NULL;
	compaction = compaction_plan(relation, request);
	if (compaction == NULL)
		unlock_compaction(RelationGetRelid(relation));
	return compaction;
}

void
compaction_free(Compaction *compaction)
{
	MemoryContextDelete(compaction->context);
}

void
compaction_rewrite(Compaction *compaction)
{
	/* Vacuum spares the files by the transaction that their names give. */
	const char *prefix =
	    psprintf("part-" UINT64_FORMAT "-", U64FromFullTransactionId(GetTopFullTransactionId()));

	progress_begin(compaction->subject->relid, compaction->outcome.task);
	progress_phase(PHASE_WRITING);
	progress_set(PROGRESS_FILES_TOTAL, compaction->planned.num_files);
	progress_set(PROGRESS_BYTES_TOTAL, compaction->planned.size_bytes);
	lake_check(cl_compaction_run(compaction->core, prefix, progress_counter(PROGRESS_FILES_DONE),
	                             progress_counter(PROGRESS_BYTES_DONE),
	                             progress_counter(PROGRESS_ROWS_DONE)));
	progress_phase(PHASE_COMMITTING);
}

static void
check_rounds(const Compaction *compaction, int round)
{
	if (round == MAX_ROUNDS)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not compact lake table \"%s\" due to concurrent updates",
		               compaction->subject->name),
		        errdetail("Other writers changed its files %d times in a row.", MAX_ROUNDS));
}

/* Whether it has chosen more files to rewrite. A purge also sees to those that came meanwhile. */
static bool
catch_up(Compaction *compaction)
{
	const cl_snapshot *newest = subject_open_newest(compaction->subject);
	bool complete;

	lake_check(cl_compaction_catch_up(compaction->core, newest, &complete));
	compaction->version = snapshot_version(newest);
	if (is_automatic(compaction->mode) || (complete && compaction->mode != CL_COMPACT_PURGE))
		return false;
	lake_check(cl_compaction_plan(compaction->core, &compaction->planned));
	return compaction->planned.num_files > 0;
}

void
compaction_settle(Compaction *compaction)
{
	JournalEntry *outcome = &compaction->outcome;
	cl_file_totals added;

	for (int round = 0; catch_up(compaction); round++)
	{
		check_rounds(compaction, round);
		compaction_rewrite(compaction);
	}
	lake_check(cl_compaction_count(compaction->core, &outcome->files_removed, &added));
	outcome->files_added = added.num_files;
	outcome->num_rows = added.num_rows;
	outcome->size_bytes = added.size_bytes;
}

cl_change *
compaction_make_change(List *compactions)
{
	const cl_compaction **cores = palloc(list_length(compactions) * sizeof(void *));
	cl_change **change = LAKE_OWNER(cl_change, CurrentMemoryContext);
	ListCell *cell;

	foreach (cell, compactions)
		cores[foreach_current_index(cell)] = ((const Compaction *) lfirst(cell))->core;
	lake_check(cl_compaction_change(cores, list_length(compactions), committing_user(),
	                                U64FromFullTransactionId(GetTopFullTransactionId()), change));
	return *change;
}

/* No row changes, so there is nothing for a rollback to take back. */
int64
compaction_commit_foreign(Compaction *compaction, cl_vacuum **listing)
{
	const char *key = compaction->subject->key;
	cl_status status = CL_CONFLICT;
	cl_change_result result;

	for (int round = 0; status == CL_CONFLICT; round++)
	{
		cl_change *change;

		check_rounds(compaction, round);
		if (listing != NULL)
		{
			cl_vacuum_free(*listing);
			*listing = NULL;
			lake_check(cl_vacuum_begin(key, listing));
		}
		compaction_settle(compaction);
		change = compaction_make_change(list_make1(compaction));
		if (change == NULL)
			return NO_VERSION;
		status = cl_change_commit(change, &result);
	}
	lake_check(status);
	if (result.checkpoint_due && (status = cl_log_checkpoint(key, result.version)) != CL_OK)
		lake_report(WARNING, status);
	return result.version;
}

JournalEntry
compaction_finish(Compaction *compaction, Patience patience)
{
	const Subject *subject = compaction->subject;
	JournalEntry outcome = compaction->outcome;
	bool is_staged = false;

	if (lock_out_removers(subject, patience))
	{
		MemoryContext previous = MemoryContextSwitchTo(compaction->context);

		if (subject->native != NULL)
			compaction_settle(compaction);
		else
			(void) compaction_commit_foreign(compaction, NULL);
		MemoryContextSwitchTo(previous);
		outcome = compaction->outcome;
		is_staged = subject->native != NULL && outcome.files_removed > 0;
		if (!is_staged)
			admit_removers(subject);
	}
	progress_end();
	if (outcome.files_removed > 0)
		journal_record(&outcome);
	if (is_staged)
		staged_add(compaction, NIL);
	else
		compaction_free(compaction);
	return outcome;
}
