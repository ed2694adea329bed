#include "postgres.h"

#include "access/htup_details.h"
#include "access/subtrans.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_foreign_server.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/class_row.h"
#include "pg/key_scan.h"
#include "pg/lake.h"
#include "pg/native/catalog.h"
#include "pg/store/access.h"
#include "pg/store/server.h"

#define TABLES "native_tables"
#define COMMITS "native_commits"

/* Column positions, from 0, as the extension's script declares them. */
enum
{
	TABLE_RELID,
	TABLE_UUID,
	TABLE_OWNER_SYSTEM,
	TABLE_OWNER_DATABASE,
	TABLE_OWNER_TIMELINE,
	TABLE_DEFAULT_LOCATION,
	TABLE_LOCATION,
	TABLE_DELTA_ID,
	TABLE_SERVER,
	TABLE_OUTSIDE_FILES,
	TABLE_COLUMNS
};

enum
{
	COMMIT_UUID,
	COMMIT_VERSION,
	COMMIT_NUM_ROWS,
	COMMIT_NUM_FILES,
	COMMIT_SIZE_BYTES,
	COMMIT_SAME_ROWS,
	COMMIT_ACTIONS,
	COMMIT_COLUMNS
};

/* A scan of either table, and its current row. */
typedef struct CatalogScan
{
	KeyScan by_key;
	HeapTuple tuple;
	Datum values[Max((int) TABLE_COLUMNS, (int) COMMIT_COLUMNS)];
} CatalogScan;

Oid
catalog_access_method(void)
{
	return get_table_am_oid(NATIVE_AM_NAME, true);
}

Oid
catalog_method_of(Oid relid)
{
	return class_row(relid).relam;
}

bool
catalog_is_native(Oid relid)
{
	Oid access_method = catalog_method_of(relid);

	/* A partitioned table's access method is only the default for its new partitions. */
	return OidIsValid(access_method) && access_method == catalog_access_method() &&
	       get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE;
}

static Oid
catalog_oid(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("carbonlake", true));
}

static Relation
open_catalog(const char *name, LOCKMODE mode)
{
	Oid relid = catalog_oid(name);
	int num_columns = strcmp(name, TABLES) == 0 ? (int) TABLE_COLUMNS : (int) COMMIT_COLUMNS;
	Relation heap;

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("the extension's table \"carbonlake.%s\" does not exist", name));
	heap = table_open(relid, mode);
	if (RelationGetNumberOfAttributes(heap) != num_columns)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the extension's table \"carbonlake.%s\" has other columns than this "
		               "library expects",
		               name),
		        errhint("After installing a new version, restart the server and run ALTER "
		                "EXTENSION carbonlake UPDATE."));
	return heap;
}

static void
begin_scan(CatalogScan *scan, const char *name, Snapshot snapshot, int num_keys, ScanKey keys)
{
	scan->by_key = key_scan_begin(open_catalog(name, AccessShareLock), snapshot, num_keys, keys);
}

static bool
next_row(CatalogScan *scan, ScanDirection direction)
{
	bool nulls[lengthof(scan->values)];

	scan->tuple = key_scan_next(&scan->by_key, direction);
	if (scan->tuple == NULL)
		return false;
	heap_deform_tuple(scan->tuple, RelationGetDescr(scan->by_key.heap), scan->values, nulls);
	return true;
}

static void
end_scan(CatalogScan *scan)
{
	key_scan_end(&scan->by_key);
	table_close(scan->by_key.heap, AccessShareLock);
}

static void
begin_table_scan(CatalogScan *scan, Oid relid)
{
	ScanKeyData key;

	ScanKeyInit(&key, TABLE_RELID + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	begin_scan(scan, TABLES, SnapshotSelf, 1, &key);
}

static void
begin_commit_range_scan(CatalogScan *scan, const NativeTable *table, StrategyNumber strategy,
                        RegProcedure comparison, int64 version, Snapshot snapshot)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], COMMIT_UUID + 1, BTEqualStrategyNumber, F_UUID_EQ,
	            PointerGetDatum(&table->uuid));
	ScanKeyInit(&keys[1], COMMIT_VERSION + 1, strategy, comparison, Int64GetDatum(version));
	begin_scan(scan, COMMITS, snapshot, lengthof(keys), keys);
}

static void
begin_commit_scan(CatalogScan *scan, const NativeTable *table, int64 first, Snapshot snapshot)
{
	begin_commit_range_scan(scan, table, BTGreaterEqualStrategyNumber, F_INT8GE, first, snapshot);
}

static void
insert_row(const char *name, Datum *values)
{
	Relation heap = open_catalog(name, RowExclusiveLock);
	bool nulls[Max((int) TABLE_COLUMNS, (int) COMMIT_COLUMNS)] = {false};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(heap), values, nulls);

	CatalogTupleInsert(heap, tuple);
	heap_freetuple(tuple);
	table_close(heap, NoLock);
}

/* Deletes the rows of a scan, and ends it. */
static void
delete_rows(CatalogScan *scan)
{
	Relation heap = table_open(RelationGetRelid(scan->by_key.heap), RowExclusiveLock);

	while (next_row(scan, ForwardScanDirection))
		CatalogTupleDelete(heap, &scan->tuple->t_self);
	table_close(heap, NoLock);
	end_scan(scan);
}

static NativeTable *
make_table(Oid relid, Datum uuid)
{
	NativeTable *table = palloc0(sizeof(NativeTable));
	char *text = DatumGetCString(DirectFunctionCall1(uuid_out, uuid));

	table->relid = relid;
	table->uuid = *DatumGetUUIDP(uuid);
	strlcpy(table->uuid_text, text, sizeof(table->uuid_text));
	pfree(text);
	return table;
}

NativeTable *
catalog_new_table(Oid relid)
{
	NativeTable *table = make_table(relid, OidFunctionCall0(F_GEN_RANDOM_UUID));

	table->delta_id = table->uuid_text;
	table->owner.system_identifier = GetSystemIdentifier();
	table->owner.database = MyDatabaseId;
	table->owner.timeline = GetWALInsertionTimeLine();
	return table;
}

/*
 * Nobody else can write in the data directory. Elsewhere they might plant a link or a path, and
 * maintenance would copy what it leads to into the table, so this holds whoever is reading.
 */
void
catalog_set_location(NativeTable *table, const char *location)
{
	const ForeignServer *server;

	table->location = table->address = table->path = location;
	if (is_url(location))
	{
		server = GetForeignServerByName(table->server, true);
		if (!server_serves_urls(server))
			return; /* The core refuses a URL without its server. */
		table->path = server_key(server, table_owner(table->relid), lake_from_utf8(location));
	}
	else if (!is_absolute_path(location))
	{
		table->address = table->path = psprintf("%s/%s", DataDir, location);
		return;
	}
	if (!table->outside_files)
		table->path = confined_key(table->path);
}

static NativeTable *
table_from_row(const Datum *values)
{
	NativeTable *table = make_table(DatumGetObjectId(values[TABLE_RELID]), values[TABLE_UUID]);

	table->owner.system_identifier = (uint64) DatumGetInt64(values[TABLE_OWNER_SYSTEM]);
	table->owner.database = DatumGetObjectId(values[TABLE_OWNER_DATABASE]);
	table->owner.timeline = (TimeLineID) DatumGetInt64(values[TABLE_OWNER_TIMELINE]);
	table->default_location = DatumGetBool(values[TABLE_DEFAULT_LOCATION]);
	table->delta_id = lake_to_utf8(TextDatumGetCString(values[TABLE_DELTA_ID]));
	table->outside_files = DatumGetBool(values[TABLE_OUTSIDE_FILES]);
	table->server = TextDatumGetCString(values[TABLE_SERVER]);
	if (table->server[0] == '\0')
		table->server = NULL;
	catalog_set_location(table, lake_to_utf8(TextDatumGetCString(values[TABLE_LOCATION])));
	return table;
}

static void
forget_server(const NativeTable *table)
{
	if (table->server == NULL)
		return;
	deleteDependencyRecordsForClass(RelationRelationId, table->relid, ForeignServerRelationId,
	                                DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}

static void
depend_on_server(const NativeTable *table)
{
	ObjectAddress relation;
	ObjectAddress server;

	if (table->server == NULL)
		return;
	forget_server(table);
	ObjectAddressSet(relation, RelationRelationId, table->relid);
	ObjectAddressSet(server, ForeignServerRelationId, get_foreign_server_oid(table->server, false));
	recordDependencyOn(&relation, &server, DEPENDENCY_NORMAL);
}

void
catalog_insert_table(const NativeTable *table)
{
	CatalogScan stale;
	Datum values[TABLE_COLUMNS] = {
	    [TABLE_RELID] = ObjectIdGetDatum(table->relid),
	    [TABLE_UUID] = PointerGetDatum(&table->uuid),
	    [TABLE_OWNER_SYSTEM] = Int64GetDatum((int64) table->owner.system_identifier),
	    [TABLE_OWNER_DATABASE] = ObjectIdGetDatum(table->owner.database),
	    [TABLE_OWNER_TIMELINE] = Int64GetDatum(table->owner.timeline),
	    [TABLE_DEFAULT_LOCATION] = BoolGetDatum(table->default_location),
	    [TABLE_LOCATION] = CStringGetTextDatum(lake_from_utf8(table->location)),
	    [TABLE_DELTA_ID] = CStringGetTextDatum(lake_from_utf8(table->delta_id)),
	    [TABLE_SERVER] = CStringGetTextDatum(table->server != NULL ? table->server : ""),
	    [TABLE_OUTSIDE_FILES] = BoolGetDatum(table->outside_files),
	};

	/* A DROP in single-user mode, where no event trigger loads the library, leaves its entry. */
	begin_table_scan(&stale, table->relid);
	delete_rows(&stale);
	insert_row(TABLES, values);
	depend_on_server(table);
}

NativeTable *
catalog_find_table(Oid relid)
{
	NativeTable *table = NULL;
	CatalogScan scan;

	/* DROP EXTENSION may take the catalog before the tables that it lists. */
	if (!OidIsValid(catalog_oid(TABLES "_pkey")) || !OidIsValid(catalog_oid(COMMITS "_pkey")))
		return NULL;

	begin_table_scan(&scan, relid);
	if (next_row(&scan, ForwardScanDirection))
		table = table_from_row(scan.values);
	end_scan(&scan);
	return table;
}

List *
catalog_list_tables(void)
{
	List *tables = NIL;
	SnapshotData dirty;
	CatalogScan scan;

	InitDirtySnapshot(dirty);
	begin_scan(&scan, TABLES, &dirty, 0, NULL);
	while (next_row(&scan, ForwardScanDirection))
		tables = lappend(tables, table_from_row(scan.values));
	end_scan(&scan);
	return tables;
}

void
catalog_delete_table(const NativeTable *table)
{
	CatalogScan scan;

	begin_table_scan(&scan, table->relid);
	delete_rows(&scan);
	begin_commit_scan(&scan, table, 0, SnapshotSelf);
	delete_rows(&scan);
	forget_server(table);
}

/* The reader has missed what the inserter of `commit` wrote, and so must serialize before it. */
static void
record_missed_write(Relation relation, HeapTuple commit, Snapshot snapshot)
{
	TransactionId writer = HeapTupleHeaderGetXmin(commit->t_data);

	if (TransactionIdFollowsOrEquals(writer, TransactionXmin) &&
	    CheckForSerializableConflictOutNeeded(relation, snapshot))
		CheckForSerializableConflictOut(relation, SubTransGetTopmostTransaction(writer), snapshot);
}

/*
 * Scanning with the caller's snapshot would take predicate locks on index pages that unrelated
 * tables share, so visibility is tested here instead.
 */
NativeVersion
catalog_find_version(const NativeTable *table, Snapshot snapshot, Relation reading)
{
	NativeVersion found = {.version = NO_VERSION};
	CatalogScan scan;

	begin_commit_scan(&scan, table, 0, SnapshotAny);
	while (next_row(&scan, BackwardScanDirection))
	{
		if (table_tuple_satisfies_snapshot(scan.by_key.heap, scan.by_key.rows->slot, snapshot))
		{
			found.version = DatumGetInt64(scan.values[COMMIT_VERSION]);
			found.num_rows = DatumGetInt64(scan.values[COMMIT_NUM_ROWS]);
			found.num_files = DatumGetInt64(scan.values[COMMIT_NUM_FILES]);
			found.size_bytes = DatumGetInt64(scan.values[COMMIT_SIZE_BYTES]);
			found.same_rows = DatumGetBool(scan.values[COMMIT_SAME_ROWS]);
			break;
		}
		if (reading != NULL && !DatumGetBool(scan.values[COMMIT_SAME_ROWS]))
			record_missed_write(reading, scan.tuple, snapshot);
	}
	end_scan(&scan);
	return found;
}

cl_bytes *
catalog_read_commits(const NativeTable *table, int64 first, int count)
{
	cl_bytes *commits = palloc(count * sizeof(cl_bytes));
	CatalogScan scan;

	begin_commit_scan(&scan, table, first, SnapshotSelf);
	for (int i = 0; i < count; i++)
	{
		bytea *actions;

		if (!next_row(&scan, ForwardScanDirection) ||
		    DatumGetInt64(scan.values[COMMIT_VERSION]) != first + i)
		{
			commits = NULL;
			break;
		}
		actions = DatumGetByteaPCopy(scan.values[COMMIT_ACTIONS]);
		commits[i] = (cl_bytes){.size = VARSIZE(actions) - VARHDRSZ, .data = VARDATA(actions)};
	}
	end_scan(&scan);
	return commits;
}

bool
catalog_has_commit(const NativeTable *table, int64 version)
{
	CatalogScan scan;
	bool found;

	begin_commit_range_scan(&scan, table, BTEqualStrategyNumber, F_INT8EQ, version, SnapshotSelf);
	found = next_row(&scan, ForwardScanDirection);
	end_scan(&scan);
	return found;
}

void
catalog_insert_commit(const NativeTable *table, const NativeVersion *version, cl_bytes actions)
{
	bytea *stored = palloc(VARHDRSZ + actions.size);
	Datum values[COMMIT_COLUMNS] = {
	    [COMMIT_UUID] = PointerGetDatum(&table->uuid),
	    [COMMIT_VERSION] = Int64GetDatum(version->version),
	    [COMMIT_NUM_ROWS] = Int64GetDatum(version->num_rows),
	    [COMMIT_NUM_FILES] = Int64GetDatum(version->num_files),
	    [COMMIT_SIZE_BYTES] = Int64GetDatum(version->size_bytes),
	    [COMMIT_SAME_ROWS] = BoolGetDatum(version->same_rows),
	    [COMMIT_ACTIONS] = PointerGetDatum(stored),
	};

	SET_VARSIZE(stored, VARHDRSZ + actions.size);
	memcpy(VARDATA(stored), actions.data, actions.size);
	insert_row(COMMITS, values);
	pfree(stored);
}

void
catalog_release_commits(const NativeTable *table, int64 before)
{
	CatalogScan scan;

	begin_commit_range_scan(&scan, table, BTLessStrategyNumber, F_INT8LT, before, SnapshotSelf);
	delete_rows(&scan);
}

PG_FUNCTION_INFO_V1(carbonlake_skip_row);

Datum
carbonlake_skip_row(PG_FUNCTION_ARGS)
{
	if (fcinfo->context == NULL || !IsA(fcinfo->context, TriggerData))
		elog(ERROR, "carbonlake.skip_row() must be called as a trigger");
	return PointerGetDatum(NULL);
}
