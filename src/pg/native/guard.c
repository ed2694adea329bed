#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/native/catalog.h"
#include "pg/native/guard.h"
#include "pg/relation.h"

#define COPY_HINT "Create a new table and copy the rows into it with INSERT ... SELECT."

/* A native table that has lost a column, or a field of a column. */
typedef struct DroppedColumn
{
	Oid table;
	Oid from; /* The table itself, or the relation of a composite type. */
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
guard_refuse_sample(Oid relid)
{
	guard_refuse(relid, "TABLESAMPLE", "Filter with a condition such as random() < 0.01.");
}

void
guard_refuse_index(Oid relid)
{
	guard_refuse(relid, "an index, primary key or unique constraint",
	             "Name the columns that queries filter on in option \"sort_columns\".");
}

void
guard_refuse_rewrite(Oid relid)
{
	guard_refuse(relid, "rewriting the table",
	             "VACUUM FULL, CLUSTER and some forms of ALTER TABLE rewrite it. " COPY_HINT);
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

/* The native tables whose schema includes the relation's columns. */
static List *
tables_with_columns_of(Oid relid)
{
	List *tables = catalog_is_native(relid) ? list_make1_oid(relid) : NIL;

	return add_tables_storing(tables, get_rel_type_id(relid));
}

static void
refuse_type_change(Oid table, Oid type)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("cannot alter type %s because lake table \"%s\" stores it", format_type_be(type),
	               get_rel_name(table)),
	        errhint("Create a new type and a new table, and copy the rows."));
}

static void
refuse_column_change(Oid table, Oid changed, const char *what)
{
	if (table != changed)
		refuse_type_change(table, get_rel_type_id(changed));
	guard_refuse(table, what, COPY_HINT);
}

static void
check_column_change(Oid relid, const char *what)
{
	List *tables = tables_with_columns_of(relid);

	if (tables != NIL)
		refuse_column_change(linitial_oid(tables), relid, what);
}

/* Data files hold an enum's labels. */
static void
check_alter_enum(const AlterEnumStmt *statement)
{
	Oid type;
	List *tables;

	if (statement->oldVal == NULL)
		return;
	type = typenameTypeId(NULL, makeTypeNameFromNameList(statement->typeName));
	tables = add_tables_storing(NIL, type);
	if (tables != NIL)
		refuse_type_change(linitial_oid(tables), type);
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
static void *
read_new_row(Oid catalog, Oid index, int num_keys, ScanKey keys)
{
	Relation relation = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(relation, index, true, SnapshotSelf, num_keys, keys);
	HeapTuple tuple = systable_getnext(scan);

	if (tuple == NULL)
		elog(ERROR, "could not find the new row of \"%s\"", RelationGetRelationName(relation));
	tuple = heap_copytuple(tuple);
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return GETSTRUCT(tuple);
}

static void
check_new_index(Oid index)
{
	ScanKeyData key;
	Form_pg_index row;

	ScanKeyInit(&key, Anum_pg_index_indexrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(index));
	row = read_new_row(IndexRelationId, IndexRelidIndexId, 1, &key);
	if (catalog_is_native(row->indrelid))
		guard_refuse_index(row->indrelid);
}

static void
refuse_kind(const char *kind)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("%s cannot use access method \"%s\"", kind, NATIVE_AM_NAME),
	        errhint("Create an ordinary table, or write USING heap."));
}

void
guard_check_new_relation(Relation relation)
{
	Form_pg_class form = relation->rd_rel;

	if (form->relkind == RELKIND_INDEX)
		check_new_index(RelationGetRelid(relation));

	/* A rewrite fills a new relation, which names the old one. */
	if (catalog_is_native(form->relrewrite))
		guard_refuse_rewrite(form->relrewrite);
	if (!native_is_table(relation))
		return;
	if (OidIsValid(form->relrewrite))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("turning \"%s\" into a lake table is not supported",
		               get_rel_name(form->relrewrite)),
		        errhint("Use CREATE TABLE ... USING carbonlake AS SELECT."));
	if (form->relkind == RELKIND_MATVIEW)
		refuse_kind("materialized views");
	if (form->relpersistence == RELPERSISTENCE_TEMP)
		refuse_kind("temporary tables");
	if (form->relpersistence == RELPERSISTENCE_UNLOGGED)
		refuse_kind("unlogged tables");
}

void
guard_check_added_column(Oid relid)
{
	check_column_change(relid, "adding a column");
}

void
guard_check_altered_column(Oid relid, AttrNumber attnum)
{
	HeapTuple old_tuple = SearchSysCacheCopyAttNum(relid, attnum);
	Form_pg_attribute before;
	Form_pg_attribute after;
	ScanKeyData keys[2];

	if (old_tuple == NULL)
		return;
	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
	            Int16GetDatum(attnum));
	before = (Form_pg_attribute) GETSTRUCT(old_tuple);
	after = read_new_row(AttributeRelationId, AttributeRelidNumIndexId, lengthof(keys), keys);

	if (strcmp(NameStr(before->attname), NameStr(after->attname)) != 0)
		check_column_change(relid, "renaming a column");
	if (before->atttypid != after->atttypid || before->atttypmod != after->atttypmod)
		check_column_change(relid, "changing a column's type");

	/* A table's NOT NULL does not bind the values of its row type. */
	if (before->attnotnull != after->attnotnull && catalog_is_native(relid))
		guard_refuse(relid, "changing NOT NULL", COPY_HINT);
}

void
guard_note_dropped_column(Oid relid)
{
	List *tables = tables_with_columns_of(relid);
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

		/* If the composite type went too, then so did the table's column, which has an entry. */
		if (catalog_is_native(column->table) && OidIsValid(get_rel_type_id(column->from)))
			refuse_column_change(column->table, column->from, "dropping a column");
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
