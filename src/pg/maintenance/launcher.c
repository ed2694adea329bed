#include "postgres.h"

#include <signal.h>

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/maintenance/launcher.h"
#include "pg/maintenance/schedule.h"
#include "pg/ownership/sweep.h"

#define RESTART_SECONDS 5

/* How often to look whether a worker is in somebody's way, or a process has come free. */
#define POLL_MS 500

typedef struct LaneRun
{
	BackgroundWorkerHandle *worker; /* NULL if the lane is idle. */
	Oid database;
	List *round; /* The databases that this round has yet to visit. */
	bool round_goes_first;
} LaneRun;

PGDLLEXPORT void carbonlake_launcher_main(Datum argument);

static BackgroundWorker
describe_process(const char *name, const char *function)
{
	BackgroundWorker process = {.bgw_flags =
	                                BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                            .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                            .bgw_restart_time = BGW_NEVER_RESTART,
	                            .bgw_library_name = "carbonlake"};

	strlcpy(process.bgw_name, name, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, name, sizeof(process.bgw_type));
	strlcpy(process.bgw_function_name, function, sizeof(process.bgw_function_name));
	return process;
}

void
launcher_register(void)
{
	BackgroundWorker launcher = describe_process("carbonlake launcher", "carbonlake_launcher_main");

	launcher.bgw_restart_time = RESTART_SECONDS;
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

/* The databases that a worker may enter. It would keep a template from being copied. */
static List *
list_databases(void)
{
	Relation relation = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(relation, 0, NULL);
	List *databases = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && !database->datistemplate &&
		    !database_is_invalid_form(database))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(relation, AccessShareLock);
	return databases;
}

/* Whoever drops, copies, renames or moves a database locks it, and waits five seconds for others.
 */
static bool
is_being_changed(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, false);
	return false;
}

static bool
waits_for(const LockInstanceData *waiter, const LockData *locks, pid_t holder)
{
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *held = &locks->locks[i];

		if (held->pid != holder || memcmp(&held->locktag, &waiter->locktag, sizeof(LOCKTAG)) != 0)
			continue;
		for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; mode++)
		{
			if ((held->holdMask & LOCKBIT_ON(mode)) &&
			    DoLockModesConflict(mode, waiter->waitLockMode))
				return true;
		}
	}
	return false;
}

/* The rule is autovacuum's: a task gives way to a table lock that has waited deadlock_timeout. */
static bool
holds_somebody_up(pid_t worker, LOCKMODE weakest)
{
	const LockData *locks = GetLockStatusData();
	TimestampTz now = GetCurrentTimestamp();

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *waiter = &locks->locks[i];

		if (waiter->locktag.locktag_type == LOCKTAG_RELATION && waiter->waitLockMode >= weakest &&
		    waiter->waitStart != 0 &&
		    TimestampDifferenceExceeds(waiter->waitStart, now, DeadlockTimeout) &&
		    waits_for(waiter, locks, worker))
			return true;
	}
	return false;
}

static void
watch_worker(Lane lane, LaneRun *run)
{
	pid_t pid;
	BgwHandleStatus status = GetBackgroundWorkerPid(run->worker, &pid);
	LOCKMODE yielding = lane == LANE_UPKEEP ? schedule_yielding() : NoLock;

	if (status == BGWH_STOPPED)
	{
		pfree(run->worker);
		run->worker = NULL;
	}
	else if (!maintenance_enabled || is_being_changed(run->database))
		TerminateBackgroundWorker(run->worker);
	else if (status == BGWH_STARTED && yielding != NoLock && holds_somebody_up(pid, yielding))
		(void) kill(pid, SIGINT);
}

/* False if max_worker_processes leaves no room. */
static bool
start_worker(Lane lane, LaneRun *run, Oid database)
{
	BackgroundWorker worker = describe_process(lane == LANE_FLUSH ? "carbonlake flush worker"
	                                                              : "carbonlake upkeep worker",
	                                           "carbonlake_worker_main");
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	bool started;

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	worker.bgw_extra[0] = (char) lane;
	worker.bgw_notify_pid = MyProcPid;
	started = RegisterDynamicBackgroundWorker(&worker, &run->worker);
	MemoryContextSwitchTo(previous);
	run->database = database;
	return started;
}

/* Requests and the round take turns, so that neither starves the other. */
static Oid
choose_database(Lane lane, LaneRun *run, TimestampTz *wake_at)
{
	TimestampTz at;
	Oid requested = schedule_first_request(lane, &at);
	bool is_due = at <= GetCurrentTimestamp();

	run->round_goes_first = !run->round_goes_first;
	if (run->round != NIL && (run->round_goes_first || !is_due))
		return linitial_oid(run->round);
	if (!is_due)
		*wake_at = Min(*wake_at, at);
	return is_due ? requested : InvalidOid;
}

/* Starts the idle lane's next worker, if one is due. False if there is no room for it. */
static bool
serve_lane(Lane lane, LaneRun *run, TimestampTz *wake_at)
{
	Oid database;

	while (run->worker == NULL && OidIsValid(database = choose_database(lane, run, wake_at)))
	{
		/* Forgotten first: the worker may miss what a later request is about. */
		schedule_forget_request(lane, database);
		if (list_member_oid(list_databases(), database) && !is_being_changed(database) &&
		    !start_worker(lane, run, database))
			return false;
		run->round = list_delete_oid(run->round, database);
	}
	return true;
}

static void
begin_round(LaneRun *run)
{
	List *databases = list_databases();
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	run->round = list_concat_unique_oid(run->round, databases);
	MemoryContextSwitchTo(previous);
}

/* One turn of the main loop, in a transaction. Returns when the next is needed. */
static TimestampTz
take_turn(LaneRun *runs, TimestampTz *round_began)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz poll_at = TimestampTzPlusMilliseconds(now, POLL_MS);
	TimestampTz wake_at;
	bool starved = false;

	if (*round_began == 0 || TimestampDifferenceExceeds(*round_began, now, maintenance_naptime_ms))
	{
		/* Requests do not outlive a restart. Later on, upkeep finds any tail that was missed. */
		if (*round_began == 0)
			begin_round(&runs[LANE_FLUSH]);
		begin_round(&runs[LANE_UPKEEP]);
		*round_began = now;
		(void) sweep_dropped_databases();
	}
	wake_at = TimestampTzPlusMilliseconds(*round_began, maintenance_naptime_ms);
	for (Lane lane = 0; lane < NUM_LANES; lane++)
	{
		if (runs[lane].worker != NULL)
			watch_worker(lane, &runs[lane]);
		if (maintenance_enabled && !serve_lane(lane, &runs[lane], &wake_at))
			starved = true;
		if (runs[lane].worker != NULL || starved)
			wake_at = Min(wake_at, poll_at);
	}
	schedule_set_starved(starved);
	return wake_at;
}

static void
resign(int code, Datum argument)
{
	schedule_set_launcher(NULL);
}

void
carbonlake_launcher_main(Datum argument)
{
	LaneRun runs[NUM_LANES] = {0};
	TimestampTz round_began = 0;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	before_shmem_exit(resign, (Datum) 0);
	schedule_set_launcher(MyLatch);
	for (;;)
	{
		TimestampTz wake_at;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		StartTransactionCommand();
		wake_at = take_turn(runs, &round_began);
		CommitTransactionCommand();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		                 TimestampDifferenceMilliseconds(GetCurrentTimestamp(), wake_at),
		                 PG_WAIT_EXTENSION);
	}
}
