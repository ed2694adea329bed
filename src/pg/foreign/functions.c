/* carbonlake.attach(), refresh() and convert(). Each runs with its caller's privileges. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "pg/compat.h"
#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/names.h"
#include "pg/types/types.h"

PG_FUNCTION_INFO_V1(carbonlake_attach);
PG_FUNCTION_INFO_V1(carbonlake_refresh);
PG_FUNCTION_INFO_V1(carbonlake_convert);

char *
optional_text(FunctionCallInfo fcinfo, int index)
{
	return PG_ARGISNULL(index) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(index));
}

void
require_argument(FunctionCallInfo fcinfo, int index, const char *name)
{
	if (PG_ARGISNULL(index))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("argument \"%s\" must not be null", name));
}

void
run_ddl(const char *sql)
{
	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
}

Datum
carbonlake_attach(PG_FUNCTION_ARGS)
{
	const char *location = optional_text(fcinfo, 1);
	const ForeignServer *server;
	TableAddress address;
	RangeVar *name;
	Oid namespace;

	require_argument(fcinfo, 0, "name");
	require_argument(fcinfo, 1, "location");
	server = location_server(location, optional_text(fcinfo, 3));
	check_location(location, LOCATION_READ);
	address = named_address(location, server);
	if (!PG_ARGISNULL(2))
	{
		address.version = PG_GETARG_INT64(2);
		if (address.version < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("argument \"version\" must not be negative"));
	}

	name = makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(0)));
	namespace = RangeVarGetCreationNamespace(name);
	run_ddl(create_table_statement(get_namespace_name(namespace), name->relname, server->servername,
	                               address));
	PG_RETURN_OID(get_relname_relid(name->relname, namespace));
}

Relation
open_own_table(Oid relid, LOCKMODE lock, bool (*is_of_kind)(Relation), const char *kind)
{
	Relation relation;

	/* Checked before locking, so that a stranger cannot block the table. */
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
		               get_rel_name(relid));
	relation = try_relation_open(relid, lock);
	if (relation == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	if (!is_of_kind(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a %s lake table", RelationGetRelationName(relation), kind));
	return relation;
}

/* The subcommands of ALTER FOREIGN TABLE that make the table match its data. */
static List *
column_changes(Relation relation)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	const cl_schema *schema = cl_snapshot_schema(open_snapshot(table_address(relation)));
	bool *declared = palloc0(schema->num_fields * sizeof(bool));
	List *names = NIL;
	List *changes = NIL;
	ListCell *cell;

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		const char *quoted = quote_identifier(NameStr(attribute->attname));
		int field;

		if (attribute->attisdropped)
			continue;
		field = find_attribute_field(relation, attribute->attnum, schema);
		if (field < 0)
		{
			changes = lappend(changes, psprintf("DROP COLUMN %s", quoted));
			continue;
		}
		declared[field] = true;
		names = lappend(names, NameStr(attribute->attname));
		if (!lake_type_can_read(&schema->fields[field], attribute->atttypid, attribute->atttypmod))
			changes = lappend(changes, psprintf("ALTER COLUMN %s TYPE %s", quoted,
			                                    inferred_type_name(&schema->fields[field])));
	}

	foreach (cell, define_columns(schema, declared, names))
		changes = lappend(changes, psprintf("ADD COLUMN %s", (const char *) lfirst(cell)));
	return changes;
}

Datum
carbonlake_refresh(PG_FUNCTION_ARGS)
{
	Relation relation =
	    open_own_table(PG_GETARG_OID(0), AccessExclusiveLock, foreign_is_table, "foreign");
	List *changes = column_changes(relation);
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "ALTER FOREIGN TABLE %s", qualified_name(relation));
	foreach (cell, changes)
		appendStringInfo(&sql, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
		                 (const char *) lfirst(cell));
	relation_close(relation, NoLock);
	if (changes != NIL)
		run_ddl(sql.data);
	PG_RETURN_VOID();
}

static void
quote_columns_argument(void *columns)
{
	/* A position in the made-up statement would mean nothing in the user's. */
	errposition(0);
	errcontext("columns \"%s\"", (const char *) columns);
}

/* Parses "name type, ..." as the attributes of a type, in a statement that is never run. */
static TupleDesc
parse_columns(const char *columns)
{
	List *statements = raw_parser(psprintf("CREATE TYPE t AS (%s\n)", columns), RAW_PARSE_DEFAULT);
	List *definitions =
	    castNode(CompositeTypeStmt, linitial_node(RawStmt, statements)->stmt)->coldeflist;
	TupleDesc descriptor;
	ListCell *cell;

	if (list_length(statements) != 1 || definitions == NIL ||
	    list_length(definitions) > MaxHeapAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"columns\" must list from 1 to %d names with their types",
		               MaxHeapAttributeNumber));
	descriptor = CreateTemplateTupleDesc(list_length(definitions));
	foreach (cell, definitions)
	{
		const ColumnDef *definition = lfirst_node(ColumnDef, cell);
		Oid type;
		int32 typmod;

		typenameTypeIdAndMod(NULL, definition->typeName, &type, &typmod);
		TupleDescInitEntry(descriptor, foreach_current_index(cell) + 1, definition->colname, type,
		                   typmod, 0);
	}
	return descriptor;
}

static const cl_schema *
schema_from_columns(char *columns)
{
	ErrorContextCallback context = {error_context_stack, quote_columns_argument, columns};
	const cl_schema *schema;

	error_context_stack = &context;
	schema = lake_schema_from_tupdesc(parse_columns(columns));
	error_context_stack = context.previous;
	return schema;
}

Datum
carbonlake_convert(PG_FUNCTION_ARGS)
{
	const char *location = optional_text(fcinfo, 0);
	char *columns = optional_text(fcinfo, 2);
	int64_t num_files;

	require_argument(fcinfo, 0, "location");
	PreventCommandIfReadOnly("carbonlake.convert()");
	lake_check(cl_convert(location_key(location, optional_text(fcinfo, 1), LOCATION_WRITE),
	                      columns != NULL ? schema_from_columns(columns) : NULL,
	                      lake_to_utf8(GetUserNameFromId(GetUserId(), false)), &num_files));
	PG_RETURN_INT64(num_files);
}
