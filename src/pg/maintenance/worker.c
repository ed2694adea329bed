/* One visit to one database. Each task is a transaction of its own, as the table's owner. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/maintenance/due.h"
#include "pg/maintenance/journal.h"
#include "pg/maintenance/maintain.h"
#include "pg/maintenance/schedule.h"
#include "pg/names.h"
#include "pg/native/catalog.h"
#include "pg/native/queue.h"
#include "pg/stream/stream.h"

/* Bounds how long one transaction holds back heap vacuums, and other tables' turns. */
#define COMPACTION_BUDGET_BYTES ((int64) 256 << 20)

#define BUSY_RETRY_MS 250
#define FIRST_FAILURE_RETRY_MS 2000
#define LAST_FAILURE_RETRY_MS ((int64) 3600 * 1000)

typedef struct Job
{
	Oid relid;
	MaintenanceTask task;
	TimestampTz started_at;
	const char *label; /* Such as "flush of lake table public.t". NULL until the table is open. */
} Job;

PGDLLEXPORT void carbonlake_worker_main(Datum argument);

static MemoryContext job_context;

static void
begin_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
commit_transaction(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/* The relations that may be lake tables. */
static List *
list_candidates(Lane lane)
{
	Oid access_method = catalog_access_method();
	List *relids = NIL;
	Relation classes;
	TableScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(access_method))
		return NIL;
	classes = table_open(RelationRelationId, AccessShareLock);
	scan = table_beginscan_catalog(classes, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (form->relam == access_method ||
		    (lane == LANE_UPKEEP && form->relkind == RELKIND_FOREIGN_TABLE))
			relids = lappend_oid(relids, form->oid);
	}
	table_endscan(scan);
	table_close(classes, AccessShareLock);
	return relids;
}

/* A table that is locked now may turn out to want it. */
static bool
may_want_upkeep(Oid relid)
{
	bool busy;
	Relation relation = due_open_table(relid, &busy);
	bool is_automatic;

	if (relation == NULL)
		return busy;
	is_automatic = maintain_is_automatic(relation);
	relation_close(relation, AccessShareLock);
	return is_automatic;
}

/* The OIDs of the tables that the lane looks after, in TopMemoryContext. */
static List *
list_tables(Lane lane, List *candidates)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, candidates)
	{
		MemoryContext previous;

		if (lane == LANE_UPKEEP && !may_want_upkeep(lfirst_oid(cell)))
			continue;
		previous = MemoryContextSwitchTo(TopMemoryContext);
		tables = lappend_oid(tables, lfirst_oid(cell));
		MemoryContextSwitchTo(previous);
	}
	return tables;
}

static Lane
lane_of(const Job *job)
{
	return job->task == TASK_FLUSH ? LANE_FLUSH : LANE_UPKEEP;
}

static void
request_after(Lane lane, int64 delay_ms)
{
	schedule_request(lane, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay_ms));
}

/* Whether the task has failed so lately that it should wait. Each failure doubles the wait. */
static bool
is_backing_off(const Job *job)
{
	JournalState state = journal_state(job->relid, job->task);
	TimestampTz retry_at;

	if (state.failures == 0)
		return false;
	retry_at = TimestampTzPlusMilliseconds(
	    state.finished_at,
	    Min((int64) FIRST_FAILURE_RETRY_MS << Min(state.failures - 1, 20), LAST_FAILURE_RETRY_MS));
	if (retry_at <= job->started_at)
		return false;
	schedule_request(lane_of(job), retry_at);
	return true;
}

/* Returns whether it did anything. */
static bool
flush(Relation relation)
{
	TimestampTz due_at = stream_flush_due_at(RelationGetRelid(relation));

	if (due_at > GetCurrentTimestamp())
	{
		if (!TIMESTAMP_IS_NOEND(due_at))
			schedule_request(LANE_FLUSH, due_at);
		return false;
	}

	/* Writers that queue could keep the lock taken for good, so join them, for a while. */
	LockRelationOid(RelationGetRelid(relation), WRITER_LOCK);
	PopActiveSnapshot();
	PushActiveSnapshot(GetTransactionSnapshot());

	/* Rows may be left over, or have come meanwhile. */
	request_after(LANE_FLUSH, BUSY_RETRY_MS);
	return stream_flush(relation, false) > 0;
}

static bool
analyze(const Job *job)
{
	VacuumParams params = {.options = VACOPT_ANALYZE, .log_min_duration = -1};

	if (!ConditionalLockRelationOid(job->relid, WRITER_LOCK))
		return false;
	analyze_rel(job->relid, NULL, &params, NIL, true, NULL);
	journal_record(
	    &(JournalEntry){.relid = job->relid, .task = job->task, .started_at = job->started_at});
	return true;
}

/* Finds out for itself what is due, as that is most of the planning. */
static bool
compact(Relation relation)
{
	CompactionOutcome outcome = maintain_compact(relation, COMPACTION_BUDGET_BYTES);

	/* More may be due afterwards, or the table busy now. */
	if (outcome == COMPACTION_DONE)
		request_after(LANE_UPKEEP, 0);
	else if (outcome == COMPACTION_GIVEN_UP)
		schedule_request_upkeep();
	return outcome == COMPACTION_DONE;
}

static bool
perform(const Job *job, Relation relation)
{
	if (job->task == TASK_FLUSH)
		return flush(relation);
	if (!maintain_is_automatic(relation))
		return false;
	if (job->task == TASK_MINOR_COMPACTION)
		return compact(relation);
	if (!due_now(relation, job->task))
		return false;
	if (job->task == TASK_ANALYZE)
		return analyze(job);
	if (job->task == TASK_VACUUM)
		return maintain_vacuum(relation) > 0;
	maintain_checkpoint(relation);
	return true;
}

static void
describe_job(void *argument)
{
	const Job *job = argument;

	if (job->label != NULL)
		errcontext("automatic %s", job->label);
}

static void
label_job(Job *job, Relation relation)
{
	const char *table = qualified_name(relation);

	job->label = MemoryContextStrdup(job_context,
	                                 psprintf("%s of lake table %s", task_name(job->task), table));
	pgstat_report_activity(STATE_RUNNING, job->label);
}

/* An abort restores the user and the settings by itself. */
static bool
run_transaction(Job *job)
{
	Oid user;
	int security;
	int nest_level;
	bool busy;
	bool worked = false;
	Relation relation;

	begin_transaction();
	GetUserIdAndSecContext(&user, &security);
	nest_level = NewGUCNestLevel();
	relation = due_open_table(job->relid, &busy);
	if (busy && job->task == TASK_FLUSH)
		request_after(LANE_FLUSH, BUSY_RETRY_MS);
	if (relation != NULL)
	{
		label_job(job, relation);
		SetUserIdAndSecContext(relation->rd_rel->relowner,
		                       security | SECURITY_RESTRICTED_OPERATION);
		worked = !is_backing_off(job) && perform(job, relation);
		relation_close(relation, NoLock);
	}
	AtEOXact_GUC(false, nest_level);
	commit_transaction();
	SetUserIdAndSecContext(user, security);
	return worked;
}

static void
record_failure(const Job *job, const ErrorData *error)
{
	begin_transaction();
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(job->relid)))
		journal_record(&(JournalEntry){
		    .relid = job->relid,
		    .task = job->task,
		    .started_at = job->started_at,
		    .error = error->detail ? psprintf("%s. %s", error->message, error->detail)
		                           : error->message});
	commit_transaction();
}

/* Giving way, or losing a race, says nothing about the table. */
static bool
is_transient(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
	       error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
	       ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK;
}

/* Call while handling the job's error. */
static void
recover(const Job *job)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(job_context);
	error = CopyErrorData();
	if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		EmitErrorReport();
	AbortOutOfAnyTransaction();
	FlushErrorState();
	QueryCancelPending = false;
	RESUME_INTERRUPTS();

	if (!is_transient(error))
		record_failure(job, error);
	if (job->task == TASK_FLUSH)
		request_after(LANE_FLUSH, BUSY_RETRY_MS);
	else
		schedule_request_upkeep();
}

static void
run_job(Oid relid, MaintenanceTask task)
{
	/* Static, because it changes between the two returns of setjmp. */
	static Job job;
	ErrorContextCallback context = {.callback = describe_job, .arg = &job};
	volatile bool worked = false;

	MemoryContextReset(job_context);
	job = (Job){.relid = relid, .task = task, .started_at = GetCurrentTimestamp()};
	PG_TRY();
	{
		error_context_stack = &context;
		worked = run_transaction(&job);
	}
	PG_CATCH();
	{
		recover(&job);
	}
	PG_END_TRY();
	pgstat_report_activity(STATE_IDLE, NULL);
	pgstat_report_stat(worked);
}

/* Sleeps long enough for the work since `began` to be the permitted share of the time. */
static void
rest(TimestampTz began)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz until =
	    now + (now - began) * (100 - maintenance_share_percent) / maintenance_share_percent;

	for (; until - now >= 1000; now = GetCurrentTimestamp())
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		                 TimestampDifferenceMilliseconds(now, until), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);

		/* A request to give way can come just after the task. */
		QueryCancelPending = false;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
keep_up(Oid relid)
{
	for (int i = 0; i < NUM_UPKEEP_TASKS; i++)
	{
		MaintenanceTask task = upkeep_tasks[i];
		TimestampTz began = GetCurrentTimestamp();

		/* Updaters wait for the end of a compaction, which is short, but for all of ANALYZE. */
		schedule_set_yielding(task == TASK_ANALYZE ? WRITER_LOCK : ShareLock);
		run_job(relid, task);
		schedule_set_yielding(NoLock);
		rest(began);
	}
}

/* Whatever the database and the server ask of ordinary sessions. */
static void
override_settings(Lane lane)
{
	const char *const settings[][2] = {
	    {"search_path", "pg_catalog, pg_temp"},
	    {"default_transaction_isolation", "read committed"},
	    {"default_transaction_read_only", "off"},
	    {"statement_timeout", "0"},
	    {"transaction_timeout", "0"},
	    {"lock_timeout", lane == LANE_FLUSH ? "500ms" : "0"},
	    {"carbonlake.max_threads", psprintf("%d", maintenance_threads)}};

	for (int i = 0; i < (int) lengthof(settings); i++)
	{
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	}
}

void
carbonlake_worker_main(Datum argument)
{
	Lane lane = (Lane) MyBgworkerEntry->bgw_extra[0];
	List *candidates;
	List *tables;
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(argument), InvalidOid, 0);
	override_settings(lane);
	job_context = AllocSetContextCreate(TopMemoryContext, "carbonlake job", ALLOCSET_SMALL_SIZES);

	begin_transaction();
	candidates = list_candidates(lane);
	tables = list_tables(lane, candidates);

	/* A request may have been lost, as when too many databases made one. */
	if (lane == LANE_UPKEEP && candidates != NIL)
		request_after(LANE_FLUSH, 0);
	commit_transaction();
	foreach (cell, tables)
	{
		if (lane == LANE_UPKEEP)
			keep_up(lfirst_oid(cell));
		else
			run_job(lfirst_oid(cell), TASK_FLUSH);
	}
}
