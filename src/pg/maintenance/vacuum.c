#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/lake.h"
#include "pg/maintenance/journal.h"
#include "pg/maintenance/progress.h"
#include "pg/maintenance/subject.h"
#include "pg/maintenance/vacuum.h"
#include "pg/native/log.h"
#include "pg/preaggregate/preaggregate.h"

/* Delta's default, on which other engines' streaming readers count. */
#define FOREIGN_LOG_RETENTION_MS (30 * (USECS_PER_DAY / 1000))

/* The newest version that every open snapshot sees. Older snapshots keep its row from being pruned.
 */
static int64
oldest_version_in_use(Relation relation, const NativeTable *table)
{
	/* Nothing else can change a private snapshot, so it counts as active without being pushed. */
	SnapshotData horizon = {.snapshot_type = SNAPSHOT_MVCC, .active_count = 1};

	/* A temporary table's horizon ignores its own backend's snapshots. */
	horizon.xmin = horizon.xmax =
	    TransactionIdOlder(GetOldestNonRemovableTransactionId(relation), MyProc->xmin);
	return catalog_find_version(table, &horizon, NULL).version;
}

static void
list_running_transactions(cl_vacuum_rules *rules)
{
	Snapshot snapshot = GetLatestSnapshot();
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint32 num_recent = (uint32) next - snapshot->xmax;
	uint64 *running = palloc((snapshot->xcnt + num_recent + 1) * sizeof(uint64));
	int count = 0;

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		running[count++] = next - (uint32) ((uint32) next - snapshot->xip[i]);
	for (uint32 age = 1; age <= num_recent; age++)
		running[count++] = next - age;
	running[count++] = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
	rules->num_running = count;
	rules->running_transactions = running;
	rules->next_transaction = next;
}

/* The files of another writer's version would look like orphans. Commits wait for this moment. */
static void
check_log_is_ours(const NativeTable *table)
{
	LockDatabaseObject(RelationRelationId, table->relid, 0, ShareLock);
	log_check_ends_with(table, catalog_find_version(table, SnapshotSelf, NULL).version);
	UnlockDatabaseObject(RelationRelationId, table->relid, 0, ShareLock);
}

static char *
interval_text(int64 millis)
{
	Interval interval = {.time = Min(millis, PG_INT64_MAX / 2000) * 1000};

	return DatumGetCString(DirectFunctionCall1(
	    interval_out, DirectFunctionCall1(interval_justify_hours, IntervalPGetDatum(&interval))));
}

/* Nothing but time protects the readers and writers of other engines. */
static void
limit_foreign_retention(const Subject *subject, const cl_snapshot *newest, VacuumRequest request,
                        cl_vacuum_rules *rules)
{
	int64 promised_ms = cl_snapshot_retention_millis(newest);

	if (request.force)
		return;
	if (request.retain_us != TABLE_RETENTION && rules->retain_millis < promised_ms)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("a retention of %s is too short for foreign table \"%s\"",
		           interval_text(rules->retain_millis), subject->name),
		    errdetail("Other engines count on its files staying for %s.",
		              interval_text(promised_ms)),
		    errhint(
		        "If nobody reads an older version or is writing the table, pass force => true."));
	rules->retain_millis = Max(rules->retain_millis, promised_ms);
	rules->log_retain_millis = FOREIGN_LOG_RETENTION_MS;
}

static void
check_may_vacuum(const Subject *subject)
{
	subject_check_writable(subject, subject_open_newest(subject));
	if (subject_loses_rows(subject))
		ereport(
		    ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		    errmsg("cannot vacuum lake table \"%s\", from which this transaction has removed rows",
		           subject->name),
		    errhint("Commit first."));
}

/*
 * The order matters. A listed file whose transaction is not running afterwards has either
 * committed, and is then in the version that is opened last, or never will.
 */
static cl_vacuum *
plan_vacuum(Relation relation, const Subject *subject, VacuumRequest request,
            cl_file_totals *totals)
{
	cl_vacuum **vacuum = LAKE_OWNER(cl_vacuum, CurrentMemoryContext);
	int64 retain_us = request.retain_us != TABLE_RETENTION
	                      ? request.retain_us
	                      : options_without_columns(subject->relid).retention_us;
	cl_vacuum_rules rules = {.retain_millis = retain_us / 1000,
	                         .keep_version = PG_INT64_MAX,
	                         .dry_run = request.dry_run};
	const cl_snapshot *newest;

	lake_check(cl_vacuum_begin(subject->key, vacuum));
	list_running_transactions(&rules);
	if (subject->native != NULL)
	{
		rules.is_only_writer = true;
		rules.keep_version = oldest_version_in_use(relation, subject->native);
	}
	newest = subject_open_newest(subject);
	if (subject->native != NULL)
		check_log_is_ours(subject->native);
	else
		limit_foreign_retention(subject, newest, request, &rules);
	lake_check(cl_vacuum_plan(*vacuum, newest, &rules, totals));
	if (!request.dry_run)
		preaggregate_sweep_files(subject->relid, newest);
	return *vacuum;
}

static void
delete_files(const Subject *subject, cl_vacuum *vacuum, cl_file_totals totals, JournalEntry entry)
{
	progress_phase(PHASE_DELETING);
	progress_set(PROGRESS_FILES_TOTAL, totals.num_files);
	lake_check(cl_vacuum_delete(vacuum, progress_counter(PROGRESS_FILES_DONE)));
	entry.relid = subject->relid;
	entry.files_removed = totals.num_files;
	entry.size_bytes = totals.size_bytes;
	journal_record(&entry);
}

int64
vacuum_lake_table(Relation relation, VacuumRequest request, List **paths)
{
	JournalEntry entry = {
	    .task = TASK_VACUUM, .started_at = GetCurrentTimestamp(), .automatic = request.automatic};
	MemoryContext context;
	MemoryContext previous;
	const Subject *subject;
	cl_file_totals totals;
	cl_vacuum *vacuum;

	/* Its first version, or its adoption, is not in the log yet. */
	if (native_is_table(relation) && relation->rd_createSubid != InvalidSubTransactionId)
		return 0;
	context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake vacuum", ALLOCSET_SMALL_SIZES);
	previous = MemoryContextSwitchTo(context);
	subject = subject_of(relation);
	check_may_vacuum(subject);
	progress_begin(subject->relid, TASK_VACUUM);
	vacuum = plan_vacuum(relation, subject, request, &totals);
	if (!request.dry_run)
		delete_files(subject, vacuum, totals, entry);
	progress_end();

	MemoryContextSwitchTo(previous);
	for (int64 i = 0; paths != NULL && i < totals.num_files; i++)
		*paths = lappend(
		    *paths, psprintf("%s/%s", subject->address, lake_printable(cl_vacuum_path(vacuum, i))));
	MemoryContextDelete(context);
	return totals.num_files;
}
