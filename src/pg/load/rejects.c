#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/lake.h"
#include "pg/load/load.h"
#include "pg/load/rejects.h"
#include "pg/native/catalog.h"
#include "pg/subtransaction.h"

#define REJECTS_TABLE "rejected_rows"
#define MAX_CONTENT_BYTES 65536

enum
{
	REJECT_TABLE,
	REJECT_LOADED_AT,
	REJECT_LOADED_BY,
	REJECT_FILE,
	REJECT_LINE,
	REJECT_COLUMN,
	REJECT_ERROR,
	REJECT_CONTENT,
	REJECT_COLUMNS
};

static object_access_hook_type next_object_access;

/* NULL while the extension is being dropped, or if it is not installed. */
static Relation
open_rejects(void)
{
	Oid relid = get_relname_relid(REJECTS_TABLE, get_namespace_oid("carbonlake", true));
	Oid extension =
	    OidIsValid(relid) ? getExtensionOfObject(RelationRelationId, relid) : InvalidOid;
	Relation heap;

	/* Where the extension is absent, anyone may have made a table of that name. */
	if (!OidIsValid(extension) || extension != get_extension_oid("carbonlake", true))
		return NULL;
	heap = try_table_open(relid, RowExclusiveLock);
	if (heap == NULL || RelationGetNumberOfAttributes(heap) == REJECT_COLUMNS)
		return heap;
	table_close(heap, RowExclusiveLock);
	return NULL;
}

bool
rejects_have_room(const Load *load)
{
	return load->num_rejected < load->options.max_errors;
}

void
rejects_add(Load *load, const char *error)
{
	const LoadPosition *at = &load->position;
	MemoryContext previous = MemoryContextSwitchTo(load->row_context);
	Relation heap = open_rejects();
	bool nulls[REJECT_COLUMNS] = {
	    [REJECT_COLUMN] = at->column == NULL, [REJECT_CONTENT] = at->row.data == NULL};
	Datum values[REJECT_COLUMNS] = {[REJECT_TABLE] =
	                                    ObjectIdGetDatum(RelationGetRelid(load->relation)),
	                                [REJECT_LOADED_AT] = TimestampTzGetDatum(load->started_at),
	                                [REJECT_LOADED_BY] = ObjectIdGetDatum(GetUserId()),
	                                [REJECT_FILE] = CStringGetTextDatum(at->file),
	                                [REJECT_LINE] = Int64GetDatum(at->line),
	                                [REJECT_ERROR] = CStringGetTextDatum(error)};

	if (heap == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("cannot record a rejected row in \"carbonlake.%s\"", REJECTS_TABLE),
		        errdetail("The table is missing or altered."));
	if (at->column != NULL)
		values[REJECT_COLUMN] = CStringGetTextDatum(at->column->name);
	if (at->row.data != NULL)
		values[REJECT_CONTENT] = CStringGetTextDatum(load_printable(at->row, MAX_CONTENT_BYTES));
	simple_heap_insert(heap, heap_form_tuple(RelationGetDescr(heap), values, nulls));
	table_close(heap, NoLock);
	MemoryContextSwitchTo(previous);
	load->num_rejected++;
}

static bool
is_bad_data(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION;
}

bool
rejects_try(Load *load, bool (*check)(void *), void *argument)
{
	MemoryContext previous = MemoryContextSwitchTo(load->row_context);
	ErrorData *error = NULL;
	bool passed =
	    rejects_have_room(load) ? subtransaction_try(check, argument, &error) : check(argument);

	MemoryContextSwitchTo(previous);
	if (error == NULL)
		return passed;
	if (!is_bad_data(error))
		ReThrowError(error);
	rejects_add(load, error->message);
	return false;
}

/* A row that another transaction is deleting is left to that one. */
void
rejects_forget(Oid relid)
{
	Relation heap = open_rejects();
	ScanKeyData key;
	Snapshot snapshot;
	TableScanDesc scan;
	HeapTuple tuple;
	TM_FailureData failure;

	if (heap == NULL)
		return;
	ScanKeyInit(&key, REJECT_TABLE + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = table_beginscan(heap, snapshot, 1, &key);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		(void) heap_delete(heap, &tuple->t_self, GetCurrentCommandId(true), InvalidSnapshot, false,
		                   &failure, false);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(heap, RowExclusiveLock);
}

static void
forget_dropped(ObjectAccessType access, Oid class_id, Oid relid, int attnum, void *argument)
{
	char kind;

	if (next_object_access != NULL)
		next_object_access(access, class_id, relid, attnum, argument);
	if (access != OAT_DROP || class_id != RelationRelationId || attnum != 0)
		return;
	kind = get_rel_relkind(relid);
	if (kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_PARTITIONED_TABLE ||
	    catalog_is_native(relid))
		rejects_forget(relid);
}

void
rejects_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = forget_dropped;
}
