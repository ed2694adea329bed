#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/key_scan.h"
#include "pg/maintenance/journal.h"
#include "pg/native/catalog.h"

#define JOURNAL "maintenance_journal"
#define KEPT_ENTRIES 100

/* Keeps an entry out of TOAST. */
#define MAX_ERROR_BYTES 1500

/* Column positions, from 0, as the extension's script declares them. The first four are the key. */
enum
{
	ENTRY_RELID,
	ENTRY_OPERATION,
	ENTRY_FINISHED_AT,
	ENTRY_PID,
	ENTRY_STARTED_AT,
	ENTRY_AUTOMATIC,
	ENTRY_FILES_REMOVED,
	ENTRY_FILES_ADDED,
	ENTRY_NUM_ROWS,
	ENTRY_SIZE_BYTES,
	ENTRY_ERROR,
	ENTRY_COLUMNS
};

static object_access_hook_type next_object_access;

/* NULL while the extension is being dropped. Where it is not installed, anyone may own this name.
 */
static Relation
open_journal(LOCKMODE mode)
{
	Oid relid = OidIsValid(catalog_access_method())
	                ? get_relname_relid(JOURNAL, get_namespace_oid("carbonlake", true))
	                : InvalidOid;
	Relation heap = OidIsValid(relid) ? try_table_open(relid, mode) : NULL;

	if (heap != NULL && (RelationGetNumberOfAttributes(heap) != ENTRY_COLUMNS ||
	                     !OidIsValid(compat_primary_key(heap))))
	{
		table_close(heap, mode);
		return NULL;
	}
	return heap;
}

/* A NULL operation means all. Backwards, the newest entry of each comes first. */
static KeyScan
begin_scan(Relation heap, Oid relid, const char *operation)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], ENTRY_RELID + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	if (operation != NULL)
		ScanKeyInit(&keys[1], ENTRY_OPERATION + 1, BTEqualStrategyNumber, F_TEXTEQ,
		            CStringGetTextDatum(operation));
	return key_scan_begin(heap, SnapshotSelf, operation ? 2 : 1, keys);
}

/* Passes over an entry that another transaction is deleting, or that this command has made. */
static void
delete_entries(Relation heap, Oid relid, const char *operation, int kept)
{
	KeyScan scan = begin_scan(heap, relid, operation);
	HeapTuple tuple;

	for (int seen = 0; (tuple = key_scan_next(&scan, BackwardScanDirection)) != NULL; seen++)
	{
		HeapTupleHeader header = tuple->t_data;
		TM_FailureData failure;

		if (seen >= kept && !(TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
		                      HeapTupleHeaderGetCmin(header) >= GetCurrentCommandId(false)))
			(void) heap_delete(heap, &tuple->t_self, GetCurrentCommandId(true), InvalidSnapshot,
			                   false, &failure, false);
	}
	key_scan_end(&scan);
}

/* Later than this backend's last one, so that keys are unique whatever the clock does. */
static TimestampTz
unique_time(void)
{
	static TimestampTz last;
	TimestampTz now = GetCurrentTimestamp();

	last = Max(now, last + 1);
	return last;
}

static Datum
clipped_text(const char *error)
{
	return PointerGetDatum(
	    cstring_to_text_with_len(error, pg_mbcliplen(error, (int) strlen(error), MAX_ERROR_BYTES)));
}

/* Other extensions' workers, such as a job scheduler's, run what users ask for. */
static bool
is_our_worker(void)
{
	return MyBgworkerEntry != NULL && strcmp(MyBgworkerEntry->bgw_library_name, "carbonlake") == 0;
}

void
journal_record(const JournalEntry *entry)
{
	Relation heap = open_journal(RowExclusiveLock);
	bool nulls[ENTRY_COLUMNS] = {[ENTRY_ERROR] = entry->error == NULL};
	Datum values[ENTRY_COLUMNS] = {
	    [ENTRY_RELID] = ObjectIdGetDatum(entry->relid),
	    [ENTRY_OPERATION] = CStringGetTextDatum(task_name(entry->task)),
	    [ENTRY_FINISHED_AT] = TimestampTzGetDatum(unique_time()),
	    [ENTRY_PID] = Int32GetDatum(MyProcPid),
	    [ENTRY_STARTED_AT] = TimestampTzGetDatum(entry->started_at),
	    [ENTRY_AUTOMATIC] = BoolGetDatum(entry->automatic || is_our_worker()),
	    [ENTRY_FILES_REMOVED] = Int64GetDatum(entry->files_removed),
	    [ENTRY_FILES_ADDED] = Int64GetDatum(entry->files_added),
	    [ENTRY_NUM_ROWS] = Int64GetDatum(entry->num_rows),
	    [ENTRY_SIZE_BYTES] = Int64GetDatum(entry->size_bytes),
	    [ENTRY_ERROR] = entry->error ? clipped_text(entry->error) : (Datum) 0};

	if (heap == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("the extension's table \"carbonlake.%s\" is missing or altered", JOURNAL));

	/* A transaction that is committing has no active snapshot, and changing a heap takes one. */
	PushActiveSnapshot(GetTransactionSnapshot());
	delete_entries(heap, entry->relid, task_name(entry->task), KEPT_ENTRIES - 1);
	CatalogTupleInsert(heap, heap_form_tuple(RelationGetDescr(heap), values, nulls));
	PopActiveSnapshot();
	table_close(heap, RowExclusiveLock);
}

JournalState
journal_state(Oid relid, MaintenanceTask task)
{
	Relation heap = open_journal(AccessShareLock);
	JournalState state = {0};
	KeyScan scan;
	HeapTuple tuple;

	if (heap == NULL)
		return state;
	scan = begin_scan(heap, relid, task_name(task));
	while ((tuple = key_scan_next(&scan, BackwardScanDirection)) != NULL)
	{
		Datum values[ENTRY_COLUMNS];
		bool nulls[ENTRY_COLUMNS];

		heap_deform_tuple(tuple, RelationGetDescr(heap), values, nulls);
		if (state.failures == 0)
		{
			state.finished_at = DatumGetTimestampTz(values[ENTRY_FINISHED_AT]);
			state.error = nulls[ENTRY_ERROR] ? NULL : TextDatumGetCString(values[ENTRY_ERROR]);
		}
		if (nulls[ENTRY_ERROR])
			break;
		state.failures++;
	}
	key_scan_end(&scan);
	table_close(heap, AccessShareLock);
	return state;
}

void
journal_forget(Oid relid)
{
	Relation heap = open_journal(RowExclusiveLock);

	if (heap == NULL)
		return;
	delete_entries(heap, relid, NULL, 0);
	table_close(heap, RowExclusiveLock);
}

static void
object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, argument);
	if (access == OAT_DROP && class_id == RelationRelationId && sub_id == 0 &&
	    (catalog_is_native(object_id) || get_rel_relkind(object_id) == RELKIND_FOREIGN_TABLE))
		journal_forget(object_id);
}

void
journal_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
