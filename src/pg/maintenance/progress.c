#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/maintenance/progress.h"

/* PostgreSQL's own views pass over a command that they do not know. */
#define LAKE_COMMAND ((ProgressCommandType) 0x434C)

/* The slot's parameters. The counters come first. */
enum
{
	PARAM_TASK = NUM_PROGRESS_COUNTERS,
	PARAM_PHASE,
	PARAM_STARTED_AT
};

/* The columns of carbonlake.running_tasks(). The counters come last. */
enum
{
	COLUMN_PID,
	COLUMN_TABLE,
	COLUMN_OPERATION,
	COLUMN_PHASE,
	COLUMN_STARTED_AT,
	FIRST_COUNTER_COLUMN,
	NUM_COLUMNS = FIRST_COUNTER_COLUMN + NUM_PROGRESS_COUNTERS
};

static const char *const phase_names[] = {[PHASE_PREPARING] = "preparing",
                                          [PHASE_READING] = "reading",
                                          [PHASE_WRITING] = "writing",
                                          [PHASE_DELETING] = "deleting",
                                          [PHASE_COMMITTING] = "committing"};

/* False if track_activities is off, or a command such as COPY in a trigger has taken the slot. */
static bool
is_reporting(void)
{
	return MyBEEntry != NULL && MyBEEntry->st_progress_command == LAKE_COMMAND;
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE)
		progress_end();
}

void
progress_begin(Oid relid, MaintenanceTask task)
{
	static bool registered;

	if (!registered)
		RegisterXactCallback(on_transaction_event, NULL);
	registered = true;
	pgstat_progress_start_command(LAKE_COMMAND, relid);
	pgstat_progress_update_multi_param(2, (int[]){PARAM_TASK, PARAM_STARTED_AT},
	                                   (int64[]){task, GetCurrentTimestamp()});
}

/* Ending a command leaves its parameters in place. */
void
progress_resume(Oid relid)
{
	if (MyBEEntry == NULL || !pgstat_track_activities ||
	    MyBEEntry->st_progress_command != PROGRESS_COMMAND_INVALID)
		return;
	PGSTAT_BEGIN_WRITE_ACTIVITY(MyBEEntry);
	MyBEEntry->st_progress_command = LAKE_COMMAND;
	MyBEEntry->st_progress_command_target = relid;
	PGSTAT_END_WRITE_ACTIVITY(MyBEEntry);
}

void
progress_end(void)
{
	if (is_reporting())
		pgstat_progress_end_command();
}

void
progress_phase(ProgressPhase phase)
{
	if (is_reporting())
		pgstat_progress_update_param(PARAM_PHASE, phase);
}

void
progress_set(ProgressCounter counter, int64 value)
{
	if (is_reporting())
		pgstat_progress_update_param(counter, value);
}

int64 *
progress_counter(ProgressCounter counter)
{
	static int64 unreported[NUM_PROGRESS_COUNTERS];

	return is_reporting() ? &MyBEEntry->st_progress_param[counter] : &unreported[counter];
}

/* Not while a report is being begun, nor if it was resumed on another command's parameters. */
static bool
is_task(const PgBackendStatus *backend)
{
	const int64 *params = backend->st_progress_param;

	return backend->st_progress_command == LAKE_COMMAND && params[PARAM_STARTED_AT] != 0 &&
	       (uint64) params[PARAM_TASK] < NUM_TASKS &&
	       (uint64) params[PARAM_PHASE] < lengthof(phase_names);
}

/* As in PostgreSQL's progress views, and the table's owner may watch the worker too. */
static bool
may_watch(const PgBackendStatus *backend)
{
	bool dropped = false;

	return has_privs_of_role(GetUserId(), backend->st_userid) ||
	       has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
	       (pg_class_aclcheck_ext(backend->st_progress_command_target, GetUserId(),
	                              ACL_ALL_RIGHTS_RELATION, &dropped) == ACLCHECK_OK &&
	        object_ownercheck(RelationRelationId, backend->st_progress_command_target,
	                          GetUserId()));
}

static void
put_row(const ReturnSetInfo *result, const PgBackendStatus *backend)
{
	const int64 *params = backend->st_progress_param;
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS] = {false};

	values[COLUMN_PID] = Int32GetDatum(backend->st_procpid);
	values[COLUMN_TABLE] = ObjectIdGetDatum(backend->st_progress_command_target);
	values[COLUMN_OPERATION] = CStringGetTextDatum(task_name((MaintenanceTask) params[PARAM_TASK]));
	values[COLUMN_PHASE] = CStringGetTextDatum(phase_names[params[PARAM_PHASE]]);
	values[COLUMN_STARTED_AT] = TimestampTzGetDatum(params[PARAM_STARTED_AT]);
	for (int counter = 0; counter < NUM_PROGRESS_COUNTERS; counter++)
	{
		bool is_total = counter == PROGRESS_FILES_TOTAL || counter == PROGRESS_BYTES_TOTAL;

		values[FIRST_COUNTER_COLUMN + counter] = Int64GetDatum(params[counter]);
		nulls[FIRST_COUNTER_COLUMN + counter] = is_total && params[counter] == 0;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(carbonlake_running_tasks);

Datum
carbonlake_running_tasks(PG_FUNCTION_ARGS)
{
	int num_backends = pgstat_fetch_stat_numbackends();

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 1; i <= num_backends; i++)
	{
		const PgBackendStatus *backend = &pgstat_get_local_beentry_by_index(i)->backendStatus;

		if (is_task(backend) && backend->st_databaseid == MyDatabaseId && may_watch(backend))
			put_row((ReturnSetInfo *) fcinfo->resultinfo, backend);
	}
	return (Datum) 0;
}
