/*
 * A folder's place does not prove that it is garbage: its table may have been released, adopted by
 * another database, or moved here ahead of pg_upgrade. So its log must name the dropped database as
 * its owner. Nothing that reads folders raises an error, because it may follow a commit.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/genam.h"
#include "access/table.h"
#include "access/timeline.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/ownership/sweep.h"
#include "pg/wal/wal.h"

PG_FUNCTION_INFO_V1(carbonlake_sweep);

/* The database folders in one root. */
typedef struct Sweep
{
	const char *root;
	bool in_data_directory;
	bool is_asked_for; /* By DROP DATABASE or by carbonlake.sweep(). */
	bool dry_run;
} Sweep;

static object_access_hook_type next_object_access;
static Oid dropped_database;

/* Only a session's first call reads a file, and can fail. */
XLogRecPtr
sweep_timeline_start(void)
{
	static XLogRecPtr start;
	static bool known;

	if (!known)
	{
		const List *history = readTimeLineHistory(GetWALInsertionTimeLine());

		start = ((const TimeLineHistoryEntry *) linitial(history))->begin;
		known = true;
	}
	return start;
}

/* A missing folder has no names. */
static List *
list_names(const char *folder)
{
	DIR *directory = AllocateDir(folder);
	const struct dirent *entry;
	List *names = NIL;

	if (directory == NULL && (errno == ENOENT || errno == ENOTDIR))
		return NIL;
	while ((entry = ReadDirExtended(directory, folder, WARNING)) != NULL)
	{
		if (entry->d_name[0] != '.')
			names = lappend(names, pstrdup(entry->d_name));
	}
	FreeDir(directory);
	return names;
}

static bool
owner_has(const cl_snapshot *snapshot, const char *property, uint64 number)
{
	const char *value = cl_snapshot_property(snapshot, property);

	return value != NULL && strtou64(value, NULL, 10) == number;
}

/* pg_upgrade changes the system identifier, and a promotion the timeline, but neither the log. */
static bool
names_owner(const Sweep *sweep, const cl_snapshot *snapshot, Oid database)
{
	bool same_system =
	    owner_has(snapshot, "carbonlake.owner.systemIdentifier", GetSystemIdentifier());

	if (!owner_has(snapshot, "carbonlake.owner.databaseOid", database))
		return false;
	if (sweep->in_data_directory)
		return same_system || sweep->is_asked_for;
	return same_system &&
	       owner_has(snapshot, "carbonlake.owner.timeline", GetWALInsertionTimeLine()) &&
	       owner_has(snapshot, "carbonlake.owner.timelineStart", sweep_timeline_start());
}

static bool
is_garbage(const Sweep *sweep, const char *path, Oid database)
{
	cl_snapshot *snapshot;
	bool has_log;
	bool owned;

	if (cl_log_exists(path, &has_log) != CL_OK)
		return false;

	/* A crash has cut a CREATE TABLE short. */
	if (!has_log)
		return sweep->in_data_directory && sweep->is_asked_for;
	if (cl_snapshot_open(path, -1, &snapshot) != CL_OK)
		return false;
	owned = names_owner(sweep, snapshot, database);
	cl_snapshot_free(snapshot);
	return owned;
}

/* Appends the folders of the tables that it removes to `swept`. */
static List *
sweep_database(const Sweep *sweep, Oid database, List *swept)
{
	const char *folder = psprintf("%s/%u", sweep->root, database);
	ListCell *cell;

	foreach (cell, list_names(folder))
	{
		const char *name = lfirst(cell);
		char *path = psprintf("%s/%s", folder, name);
		bool is_cache = sweep->in_data_directory && strncmp(name, "pgsql_tmp", 9) == 0;

		if (!is_cache && !is_garbage(sweep, path, database))
			continue;
		if (!is_cache)
			swept = lappend(swept, path);
		if (!sweep->dry_run)
			wal_remove_folder(path);
	}

	/* Standbys may have more in theirs: caches, and what a crash left. */
	if (!sweep->dry_run && rmdir(folder) == 0)
		wal_remove_folder(folder);
	return swept;
}

/* Uses no cache or index, so that it is up to date, and works without a database. */
static bool
database_exists(Oid database)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(database));
	scan = systable_beginscan(catalog, InvalidOid, false, SnapshotSelf, 1, &key);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static List *
sweep_root(const Sweep *sweep, List *swept)
{
	ListCell *cell;

	foreach (cell, list_names(sweep->root))
	{
		Oid database = atooid(lfirst(cell));

		CHECK_FOR_INTERRUPTS();
		if (strcmp(lfirst(cell), psprintf("%u", database)) == 0 && !database_exists(database))
			swept = sweep_database(sweep, database, swept);
	}
	return swept;
}

static Sweep
data_directory_sweep(void)
{
	return (Sweep){.root = psprintf("%s/carbonlake", DataDir), .in_data_directory = true};
}

/*
 * Fills in the data directory, and carbonlake.default_location if that is local. Returns how many.
 * The latter is swept only on request: a cold copy of this server would take the databases that we
 * have made since for dropped ones.
 */
static int
requested_sweeps(bool dry_run, Sweep sweeps[2])
{
	int count = is_absolute_path(lake_default_location) ? 2 : 1;

	sweeps[0] = data_directory_sweep();
	sweeps[1] = (Sweep){.root = lake_default_location};
	for (int i = 0; i < count; i++)
	{
		sweeps[i].is_asked_for = true;
		sweeps[i].dry_run = dry_run;
	}
	return count;
}

int
sweep_dropped_databases(void)
{
	Sweep sweep = data_directory_sweep();

	if (RecoveryInProgress() || IsBinaryUpgrade)
		return 0;
	return list_length(sweep_root(&sweep, NIL));
}

void
sweep_once(void)
{
	static bool done;

	if (!done)
		(void) sweep_dropped_databases();
	done = true;
}

Datum
carbonlake_sweep(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Sweep sweeps[2];
	int count = requested_sweeps(PG_GETARG_BOOL(0), sweeps);
	List *swept = NIL;
	ListCell *cell;

	PreventCommandDuringRecovery("carbonlake.sweep()");
	if (!PG_GETARG_BOOL(0))
		PreventCommandIfReadOnly("carbonlake.sweep()");
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	for (int i = 0; i < count; i++)
		swept = sweep_root(&sweeps[i], swept);
	foreach (cell, swept)
	{
		Datum path = CStringGetTextDatum(lake_printable(lfirst(cell)));

		tuplestore_putvalues(result->setResult, result->setDesc, &path, &(bool){false});
	}
	return (Datum) 0;
}

/* DROP DATABASE is alone in its transaction, and flushes its commit. */
static void
on_transaction_event(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT && OidIsValid(dropped_database))
	{
		Sweep sweeps[2];
		int count = requested_sweeps(false, sweeps);

		for (int i = 0; i < count; i++)
			(void) sweep_database(&sweeps[i], dropped_database, NIL);
	}
	if (event != XACT_EVENT_PRE_COMMIT)
		dropped_database = InvalidOid;
}

/* pg_upgrade drops the databases of the new cluster, and makes them again with the same OIDs. */
static void
object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, argument);
	if (access == OAT_DROP && class_id == DatabaseRelationId && !IsBinaryUpgrade)
	{
		(void) sweep_timeline_start();
		dropped_database = object_id;
	}
}

void
sweep_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = object_accessed;
	RegisterXactCallback(on_transaction_event, NULL);
}
