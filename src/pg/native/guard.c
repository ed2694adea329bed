#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/native/catalog.h"
#include "pg/native/guard.h"
#include "pg/types/types.h"

/* These conflict with each other, but not with PostgreSQL's own lock on a type that is in use. */
#define ENUM_USER_LOCK RowShareLock
#define ENUM_RENAMER_LOCK ExclusiveLock

/* A native table that has lost a field of a column. */
typedef struct DroppedColumn
{
	Oid table;
	Oid from; /* The relation of the composite type. */
	SubTransactionId subtransaction;
} DroppedColumn;

/* In TopTransactionContext, oldest first. */
static List *dropped_columns;

void
guard_refuse(Oid relid, const char *what, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("%s is not supported on lake table \"%s\"", what, get_rel_name(relid)),
	        hint ? errhint("%s", hint) : 0);
}

void
guard_refuse_index(Oid relid)
{
	guard_refuse(relid, "an index, primary key or unique constraint",
	             "Name the columns that queries filter on in option \"sort_columns\" or "
	             "\"index_columns\", and keep rows unique with MERGE.");
}

/* Appends the native tables that store a type, however deep in arrays, domains and composites. */
static List *
add_tables_storing(List *tables, Oid type)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(type));
	scan =
	    systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			tables = add_tables_storing(tables, user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0)
		{
			if (catalog_is_native(user->objid))
				tables = list_append_unique_oid(tables, user->objid);
			tables = add_tables_storing(tables, get_rel_type_id(user->objid));
		}
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return tables;
}

/* The native tables that store values of the relation's row type. */
static List *
tables_storing_rows_of(Oid relid)
{
	return add_tables_storing(NIL, get_rel_type_id(relid));
}

static void
refuse_type_change(Oid table, Oid type)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("cannot alter type %s because lake table \"%s\" stores it", format_type_be(type),
	               get_rel_name(table)),
	        errhint("Create a new type, and convert the column with ALTER TABLE ... ALTER COLUMN "
	                "... TYPE ... USING."));
}

static void
check_row_type_unused(Oid relid)
{
	List *tables = tables_storing_rows_of(relid);

	if (tables != NIL)
		refuse_type_change(linitial_oid(tables), get_rel_type_id(relid));
}

static bool
lock_against_change(Oid type)
{
	if (type_is_enum(type))
		LockDatabaseObject(TypeRelationId, type, 0, ENUM_USER_LOCK);
	else if (OidIsValid(get_typ_typrelid(type)))
		LockRelationOid(get_typ_typrelid(type), AccessShareLock);
	return false;
}

void
guard_lock_stored_types(TupleDesc descriptor)
{
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (!TupleDescAttr(descriptor, i)->attisdropped)
			(void) lake_type_has_part(TupleDescAttr(descriptor, i)->atttypid, lock_against_change);
	}
}

/* Data files hold an enum's labels. */
static void
check_alter_enum(const AlterEnumStmt *statement)
{
	TypeName *name = makeTypeNameFromNameList(statement->typeName);
	ObjectAddress type;
	List *tables;

	if (statement->oldVal == NULL || XactReadOnly)
		return;
	ObjectAddressSet(type, TypeRelationId, typenameTypeId(NULL, name));
	if (!type_is_enum(type.objectId))
		return;
	check_object_ownership(GetUserId(), OBJECT_TYPE, type, (Node *) name, NULL);
	LockDatabaseObject(TypeRelationId, type.objectId, 0, ENUM_RENAMER_LOCK);
	tables = add_tables_storing(NIL, type.objectId);
	if (tables != NIL)
		refuse_type_change(linitial_oid(tables), type.objectId);
}

/* Such a rule would turn the table into a view, without dropping it. */
static void
check_create_rule(const RuleStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);

	if (statement->event == CMD_SELECT && catalog_is_native(relid))
		guard_refuse(relid, "an ON SELECT rule", "Use CREATE VIEW.");
}

void
guard_check_statement(Node *statement)
{
	if (IsA(statement, AlterEnumStmt))
		check_alter_enum((AlterEnumStmt *) statement);
	else if (IsA(statement, RuleStmt))
		check_create_rule((RuleStmt *) statement);
}

/* Copies the row of a system catalog that the current command has written. */
static HeapTuple
read_new_tuple(Oid catalog, Oid index, int num_keys, ScanKey keys)
{
	Relation relation = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(relation, index, true, SnapshotSelf, num_keys, keys);
	HeapTuple tuple = systable_getnext(scan);

	if (tuple == NULL)
		elog(ERROR, "could not find the new row of \"%s\"", RelationGetRelationName(relation));
	tuple = heap_copytuple(tuple);
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return tuple;
}

static void *
read_new_row(Oid catalog, Oid index, int num_keys, ScanKey keys)
{
	HeapTuple tuple = read_new_tuple(catalog, index, num_keys, keys);

	return GETSTRUCT(tuple);
}

void
guard_check_new_index(Oid index)
{
	ScanKeyData key;
	Form_pg_index row;

	ScanKeyInit(&key, Anum_pg_index_indexrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(index));
	row = read_new_row(IndexRelationId, IndexRelidIndexId, 1, &key);
	if (catalog_is_native(row->indrelid))
		guard_refuse_index(row->indrelid);
}

void
guard_check_added_column(Oid relid)
{
	check_row_type_unused(relid);
}

bool
guard_check_altered_column(Oid relid, AttrNumber attnum)
{
	HeapTuple old_tuple = SearchSysCacheCopyAttNum(relid, attnum);
	Form_pg_attribute before;
	Form_pg_attribute after;
	ScanKeyData keys[2];
	bool changes_row_type;

	if (old_tuple == NULL)
		return false;
	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
	            Int16GetDatum(attnum));
	before = (Form_pg_attribute) GETSTRUCT(old_tuple);
	after = read_new_row(AttributeRelationId, AttributeRelidNumIndexId, lengthof(keys), keys);

	changes_row_type = strcmp(NameStr(before->attname), NameStr(after->attname)) != 0 ||
	                   before->atttypid != after->atttypid || before->atttypmod != after->atttypmod;
	if (changes_row_type)
		check_row_type_unused(relid);
	return changes_row_type || before->attnotnull != after->attnotnull;
}

Oid
guard_check_constraint(Oid constraint, bool is_new)
{
	ScanKeyData key;
	HeapTuple tuple;
	Form_pg_constraint row;
	AttrNumber attnum;
	bool is_null;

	ScanKeyInit(&key, Anum_pg_constraint_oid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(constraint));
	tuple = read_new_tuple(ConstraintRelationId, ConstraintOidIndexId, 1, &key);
	row = (Form_pg_constraint) GETSTRUCT(tuple);
	if (row->contype != CONSTRAINT_NOTNULL || !catalog_is_native(row->conrelid))
		return InvalidOid;
	if (is_new && !row->convalidated)
		guard_refuse(row->conrelid, "a NOT NULL constraint that is NOT VALID",
		             "Use CHECK (column IS NOT NULL) NOT VALID.");
	attnum = *(AttrNumber *) ARR_DATA_PTR(
	    DatumGetArrayTypeP(SysCacheGetAttr(CONSTROID, tuple, Anum_pg_constraint_conkey, &is_null)));

	/* The column's flag is set after its constraint is made, and cleared before that is dropped. */
	if (!is_new)
		return guard_check_altered_column(row->conrelid, attnum) ? row->conrelid : InvalidOid;
	tuple = SearchSysCacheCopyAttNum(row->conrelid, attnum);
	return tuple != NULL && !((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull ? row->conrelid
	                                                                            : InvalidOid;
}

void
guard_note_dropped_column(Oid relid)
{
	List *tables = tables_storing_rows_of(relid);
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	ListCell *cell;

	foreach (cell, tables)
	{
		DroppedColumn *column = palloc(sizeof(DroppedColumn));

		*column = (DroppedColumn){lfirst_oid(cell), relid, GetCurrentSubTransactionId()};
		dropped_columns = lappend(dropped_columns, column);
	}
	MemoryContextSwitchTo(previous);
}

void
guard_check_dropped_columns(void)
{
	ListCell *cell;

	foreach (cell, dropped_columns)
	{
		const DroppedColumn *column = lfirst(cell);

		/* If the composite type went too, then so did the table's column. */
		if (catalog_is_native(column->table) && OidIsValid(get_rel_type_id(column->from)))
			refuse_type_change(column->table, get_rel_type_id(column->from));
	}
	dropped_columns = NIL;
}

void
guard_roll_back(SubTransactionId aborted)
{
	while (dropped_columns != NIL &&
	       ((const DroppedColumn *) llast(dropped_columns))->subtransaction >= aborted)
		dropped_columns = list_delete_last(dropped_columns);
}
