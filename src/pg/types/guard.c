/*
 * Refuses changes to a type that would alter the meaning of stored rows.
 *
 * A heap holds an enum's OID and a composite's attributes by position. Data files hold labels and
 * names, which other engines can read, and which a rename would leave behind.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/relation.h"

PG_FUNCTION_INFO_V1(carbonlake_guard_stored_types);

static void refuse_if_stored(Oid changed, Oid type);

static void
refuse_if_column_stored(Oid changed, Oid relid, AttrNumber attnum)
{
	Relation relation = try_relation_open(relid, AccessShareLock);

	if (relation == NULL)
		return;
	if (native_is_table(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot alter type %s because column \"%s\" of lake table \"%s\" stores it",
		               format_type_be(changed), get_attname(relid, attnum, false),
		               RelationGetRelationName(relation)),
		        errdetail("Data files hold the labels of enums and the names of attributes."),
		        errhint("Copy the rows into a heap table, drop the lake table, and copy them back "
		                "after the change."));
	if (OidIsValid(relation->rd_rel->reltype))
		refuse_if_stored(changed, relation->rd_rel->reltype);
	relation_close(relation, AccessShareLock);
}

/* Follows `type`, which contains `changed`, into arrays, domains, ranges and columns. */
static void
refuse_if_stored(Oid changed, Oid type)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		const FormData_pg_depend *user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			refuse_if_stored(changed, user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
		         get_atttype(user->objid, user->objsubid) == type)
			refuse_if_column_stored(changed, user->objid, user->objsubid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* A relation that does not exist is left for the statement to report. */
static void
guard_row_type(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	ListCell *cell;

	if (!OidIsValid(relid))
		return;
	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
	{
		Oid type = get_rel_type_id(lfirst_oid(cell));

		if (OidIsValid(type))
			refuse_if_stored(type, type);
	}
}

static bool
adds_or_drops_columns(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableType subtype = lfirst_node(AlterTableCmd, cell)->subtype;

		if (subtype == AT_AddColumn || subtype == AT_DropColumn)
			return true;
	}
	return false;
}

/* An event trigger. PostgreSQL itself refuses to change the type of a stored attribute. */
Datum
carbonlake_guard_stored_types(PG_FUNCTION_ARGS)
{
	Node *statement;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;

	if (IsA(statement, AlterEnumStmt))
	{
		const AlterEnumStmt *alter = castNode(AlterEnumStmt, statement);
		Oid type = typenameTypeId(NULL, makeTypeNameFromNameList(alter->typeName));

		if (alter->oldVal != NULL)
			refuse_if_stored(type, type);
	}
	else if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = castNode(RenameStmt, statement);

		if (rename->renameType == OBJECT_ATTRIBUTE || rename->renameType == OBJECT_COLUMN)
			guard_row_type(rename->relation);
	}
	else if (IsA(statement, AlterTableStmt) &&
	         adds_or_drops_columns(castNode(AlterTableStmt, statement)))
		guard_row_type(castNode(AlterTableStmt, statement)->relation);
	PG_RETURN_VOID();
}
