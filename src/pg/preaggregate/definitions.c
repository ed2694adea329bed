/* Reads and writes carbonlake.preaggregate_definitions, and keeps it in step with DDL. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/preaggregate/preaggregate.h"

enum Column
{
	COLUMN_TABLE,
	COLUMN_NAME,
	COLUMN_COLUMNS,
	COLUMN_GROUP_BY,
	COLUMN_MEASURES,
	NUM_COLUMNS
};

static object_access_hook_type next_object_access;

List *
strings_from_array(Datum array)
{
	ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	List *strings = NIL;
	Datum element;
	bool is_null;

	while (array_iterate(iterator, &element, &is_null))
	{
		if (is_null)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			        errmsg("an entry of a pre-aggregate cannot be null"));
		strings = lappend(strings, TextDatumGetCString(element));
	}
	return strings;
}

Datum
strings_to_array(List *strings)
{
	ArrayBuildState *state = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, strings)
		accumArrayResult(state, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
		                 CurrentMemoryContext);
	return makeArrayResult(state, CurrentMemoryContext);
}

Oid
definitions_catalog(void)
{
	Oid schema = get_namespace_oid("carbonlake", true);
	Oid relid =
	    OidIsValid(schema) ? get_relname_relid("preaggregate_definitions", schema) : InvalidOid;
	Oid extension = OidIsValid(relid) ? get_extension_oid("carbonlake", true) : InvalidOid;

	if (!OidIsValid(extension) || getExtensionOfObject(RelationRelationId, relid) != extension)
		return InvalidOid;
	return relid;
}

static void
check_columns(TupleDesc descriptor)
{
	if (descriptor->natts != NUM_COLUMNS)
		ereport(
		    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		    errmsg("table carbonlake.preaggregate_definitions does not match the loaded library"),
		    errhint("Install the library of the extension's version, and reconnect."));
}

static Relation
open_catalog(LOCKMODE mode)
{
	Oid relid = definitions_catalog();

	return OidIsValid(relid) ? try_table_open(relid, mode) : NULL;
}

static SysScanDesc
scan_catalog(Relation catalog, Oid relid)
{
	Oid index = compat_primary_key(catalog);
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_TABLE + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	return systable_beginscan(catalog, index, OidIsValid(index), NULL, OidIsValid(relid), &key);
}

Definition *
definition_from_row(HeapTuple row, TupleDesc descriptor)
{
	Definition *definition = palloc(sizeof(Definition));
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];

	check_columns(descriptor);
	heap_deform_tuple(row, descriptor, values, nulls);
	*definition = (Definition){DatumGetObjectId(values[COLUMN_TABLE]),
	                           pstrdup(NameStr(*DatumGetName(values[COLUMN_NAME]))),
	                           strings_from_array(values[COLUMN_COLUMNS]),
	                           strings_from_array(values[COLUMN_GROUP_BY]),
	                           strings_from_array(values[COLUMN_MEASURES])};
	return definition;
}

List *
definitions_of(Oid relid)
{
	Relation catalog = open_catalog(AccessShareLock);
	List *definitions = NIL;
	SysScanDesc scan;
	HeapTuple row;

	if (catalog == NULL)
		return NIL;
	for (scan = scan_catalog(catalog, relid); (row = systable_getnext(scan)) != NULL;)
		definitions = lappend(definitions, definition_from_row(row, RelationGetDescr(catalog)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return definitions;
}

const Definition *
definition_find(Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, definitions_of(relid))
	{
		if (strcmp(((Definition *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

void
definition_insert(const Definition *definition)
{
	Relation catalog = open_catalog(RowExclusiveLock);
	Datum values[NUM_COLUMNS] = {ObjectIdGetDatum(definition->relid),
	                             DirectFunctionCall1(namein, CStringGetDatum(definition->name)),
	                             strings_to_array(definition->columns),
	                             strings_to_array(definition->group_by),
	                             strings_to_array(definition->measures)};
	bool nulls[NUM_COLUMNS] = {false};

	if (catalog == NULL)
		elog(ERROR, "the catalog of pre-aggregates is missing");
	check_columns(RelationGetDescr(catalog));
	CatalogTupleInsert(catalog, heap_form_tuple(RelationGetDescr(catalog), values, nulls));
	table_close(catalog, NoLock);
	CacheInvalidateRelcacheByRelid(definition->relid);
}

void
definition_delete(const Definition *definition)
{
	Relation catalog = open_catalog(RowExclusiveLock);
	SysScanDesc scan;
	HeapTuple row;

	if (catalog == NULL)
		return;
	for (scan = scan_catalog(catalog, definition->relid); (row = systable_getnext(scan)) != NULL;)
	{
		if (strcmp(definition_from_row(row, RelationGetDescr(catalog))->name, definition->name) ==
		    0)
			CatalogTupleDelete(catalog, &row->t_self);
	}
	systable_endscan(scan);
	table_close(catalog, NoLock);
	CacheInvalidateRelcacheByRelid(definition->relid);
}

/* A column as the running command has just left it. The caches still show it as it was. */
static FormData_pg_attribute
altered_column(Oid relid, AttrNumber attnum)
{
	Relation attributes = table_open(AttributeRelationId, AccessShareLock);
	FormData_pg_attribute column = {0};
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
	            Int16GetDatum(attnum));
	scan = systable_beginscan(attributes, AttributeRelidNumIndexId, true, SnapshotSelf, 2, keys);
	if ((row = systable_getnext(scan)) == NULL)
		elog(ERROR, "could not find attribute %d of relation %u", attnum, relid);
	memcpy(&column, GETSTRUCT(row), ATTRIBUTE_FIXED_PART_SIZE);
	systable_endscan(scan);
	table_close(attributes, AccessShareLock);
	return column;
}

static ListCell *
find_column(const Definition *definition, AttrNumber attnum)
{
	const char *name = get_attname(definition->relid, attnum, false);
	ListCell *cell;

	foreach (cell, definition->columns)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return cell;
	}
	return NULL;
}

static void
drop_with_table(const Definition *definition)
{
	definition_delete(definition);
	preaggregate_remove_folder(definition);
}

/* With another type, the expressions might mean something else, or nothing. */
static void
follow_column(const Definition *definition, AttrNumber attnum, bool dropped)
{
	ListCell *name = find_column(definition, attnum);
	FormData_pg_attribute column;

	if (name == NULL)
		return;
	column = altered_column(definition->relid, attnum);
	if (dropped || column.atttypid != get_atttype(definition->relid, attnum))
	{
		ereport(NOTICE, errmsg("dropping pre-aggregate \"%s\", which uses column \"%s\"",
		                       definition->name, (char *) lfirst(name)));
		drop_with_table(definition);
	}
	else if (strcmp(lfirst(name), NameStr(column.attname)) != 0)
	{
		lfirst(name) = pstrdup(NameStr(column.attname));
		definition_delete(definition);
		definition_insert(definition);
	}
}

static void
object_access(ObjectAccessType access, Oid class_id, Oid relid, int attnum, void *argument)
{
	ListCell *cell;
	char kind;

	if (next_object_access != NULL)
		next_object_access(access, class_id, relid, attnum, argument);
	if (class_id != RelationRelationId ||
	    (access != OAT_DROP && (access != OAT_POST_ALTER || attnum <= 0)))
		return;
	kind = get_rel_relkind(relid);
	if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
		return;
	foreach (cell, definitions_of(relid))
	{
		if (attnum == 0)
			drop_with_table(lfirst(cell));
		else
			follow_column(lfirst(cell), (AttrNumber) attnum, access == OAT_DROP);
	}
}

void
preaggregate_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
