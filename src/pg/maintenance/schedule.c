#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/spin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/maintenance/journal.h"
#include "pg/maintenance/launcher.h"
#include "pg/maintenance/schedule.h"
#include "pg/maintenance/worker.h"
#include "pg/shared_memory.h"
#include "pg/write/transaction.h"

#define MAX_REQUESTS 64

/* How long after a write the upkeep worker looks, so that one visit serves a burst. */
#define UPKEEP_DELAY_MS 5000

typedef struct Request
{
	Oid database;
	TimestampTz at;
} Request;

typedef struct Requests
{
	int count;
	Request items[MAX_REQUESTS];
} Requests;

typedef struct Schedule
{
	slock_t mutex; /* Guards `requests`. */
	Requests requests[NUM_LANES];
	volatile LOCKMODE yielding;
	Latch *volatile launcher;
	volatile bool starved;
} Schedule;

bool maintenance_enabled = true;
int maintenance_naptime_ms = 60 * 1000;
int maintenance_share_percent = 50;
int maintenance_threads = 1;

/* In shared memory. NULL unless the library is preloaded. */
static Schedule *schedule;

void
schedule_set_yielding(LOCKMODE mode)
{
	schedule->yielding = mode;
}

LOCKMODE
schedule_yielding(void)
{
	return schedule->yielding;
}

static Request *
find_request(Requests *requests, Oid database)
{
	for (int i = 0; i < requests->count; i++)
	{
		if (requests->items[i].database == database)
			return &requests->items[i];
	}
	return NULL;
}

void
schedule_request(Lane lane, TimestampTz at)
{
	Requests *requests;
	Request *request;
	Latch *launcher;
	bool earlier;

	if (schedule == NULL)
		return;
	requests = &schedule->requests[lane];
	SpinLockAcquire(&schedule->mutex);
	request = find_request(requests, MyDatabaseId);
	earlier = request != NULL ? at < request->at : requests->count < MAX_REQUESTS;
	if (earlier)
		*(request != NULL ? request : &requests->items[requests->count++]) =
		    (Request){MyDatabaseId, at};
	SpinLockRelease(&schedule->mutex);

	launcher = schedule->launcher;
	if (earlier && launcher != NULL)
		SetLatch(launcher);
}

void
schedule_request_upkeep(void)
{
	schedule_request(LANE_UPKEEP,
	                 TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
	                                             Min(UPKEEP_DELAY_MS, maintenance_naptime_ms)));
}

Oid
schedule_first_request(Lane lane, TimestampTz *at)
{
	const Requests *requests = &schedule->requests[lane];
	Request first = {InvalidOid, DT_NOEND};

	SpinLockAcquire(&schedule->mutex);
	for (int i = 0; i < requests->count; i++)
	{
		if (requests->items[i].at <= first.at)
			first = requests->items[i];
	}
	SpinLockRelease(&schedule->mutex);
	*at = first.at;
	return first.database;
}

void
schedule_forget_request(Lane lane, Oid database)
{
	Requests *requests = &schedule->requests[lane];
	Request *request;

	SpinLockAcquire(&schedule->mutex);
	request = find_request(requests, database);
	if (request != NULL)
		*request = requests->items[--requests->count];
	SpinLockRelease(&schedule->mutex);
}

void
schedule_set_launcher(Latch *latch)
{
	schedule->launcher = latch;
}

void
schedule_set_starved(bool starved)
{
	schedule->starved = starved;
}

bool
worker_is_running(void)
{
	return schedule != NULL && maintenance_enabled && schedule->launcher != NULL &&
	       !schedule->starved;
}

void
worker_request_flush(TimestampTz at)
{
	schedule_request(LANE_FLUSH, at);
}

/* Registered after the callback that commits lake tables, and so called before it. */
static void
on_transaction_event(XactEvent event, void *argument)
{
	static bool wrote;

	if (event == XACT_EVENT_PRE_COMMIT)
		wrote = transaction_hides_rows();
	else if (event == XACT_EVENT_COMMIT && wrote)
		schedule_request_upkeep();
}

static void
attach_memory(void *memory)
{
	schedule = memory;
	SpinLockInit(&schedule->mutex);
}

static void
define_settings(void)
{
	DefineCustomBoolVariable("carbonlake.maintenance", "Maintains lake tables in the background.",
	                         "It needs preloading. Without it, writers flush and compact.",
	                         &maintenance_enabled, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("carbonlake.maintenance_naptime",
	                        "Time between the worker's visits to a database that nobody writes.",
	                        NULL, &maintenance_naptime_ms, 60 * 1000, 100, INT_MAX, PGC_SIGHUP,
	                        GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("carbonlake.maintenance_share",
	                        "Percentage of its time in which background upkeep may work.",
	                        "It rests after each task. Flushes never rest.",
	                        &maintenance_share_percent, 50, 1, 100, PGC_SIGHUP, 0, NULL, NULL,
	                        NULL);
	DefineCustomIntVariable("carbonlake.maintenance_threads",
	                        "Threads that one background task may use.", NULL, &maintenance_threads,
	                        1, 1, 256, PGC_SIGHUP, 0, NULL, NULL, NULL);
}

void
worker_init(void)
{
	define_settings();
	journal_init();
	if (!process_shared_preload_libraries_in_progress)
		return;
	shared_memory_request("carbonlake maintenance", sizeof(Schedule), attach_memory);
	RegisterXactCallback(on_transaction_event, NULL);
	launcher_register();
}
