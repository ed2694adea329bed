/* carbonlake.adopt(): makes an existing Delta table native, with its files and its history. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/native/commit.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/ownership/adopt.h"
#include "pg/ownership/claims.h"
#include "pg/store/server.h"
#include "pg/types/types.h"

PG_FUNCTION_INFO_V1(carbonlake_adopt);

/* A call that is waiting for its CREATE TABLE to make the relation. */
typedef struct Adoption
{
	Oid namespace;
	const char *name;
	const char *location;
	const char *server; /* NULL for a path. */
	const cl_snapshot *newest;
	bool is_managed;
	bool force;
} Adoption;

static const Adoption *waiting;

static bool
has_property(const cl_snapshot *snapshot, const char *name, const char *value)
{
	const char *found = cl_snapshot_property(snapshot, name);

	return found != NULL && strcmp(found, value) == 0;
}

/* A table that names this database, and is none of its tables, was dropped or never committed. */
static void
check_abandoned(const Adoption *adoption, const NativeTable *table)
{
	cl_change_request ours = {0};
	bool same;

	commit_describe_owner(table, &ours);
	same = ours.num_properties > 0;
	for (int i = 0; i < 2 * ours.num_properties; i += 2)
		same = same && has_property(adoption->newest, ours.properties[i], ours.properties[i + 1]);
	if (!same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("the Delta table at \"%s\" is a native table of another database",
		               adoption->location),
		        errhint("Call carbonlake.release() there. If that database is gone, pass force => "
		                "true."));
}

bool
adopt_new_table(Relation relation)
{
	const Adoption *adoption = waiting;
	cl_change_result claim;
	NativeTable *table;
	bool contained;

	if (adoption == NULL || adoption->namespace != RelationGetNamespace(relation) ||
	    strcmp(adoption->name, RelationGetRelationName(relation)) != 0)
		return false;
	waiting = NULL;

	table = catalog_new_table(RelationGetRelid(relation));
	table->delta_id = cl_snapshot_table_id(adoption->newest);
	table->server = adoption->server;
	lake_check(cl_snapshot_is_contained(adoption->newest, &contained));
	table->outside_files = !contained;
	location_take(table, adoption->location);
	location_check_writable(table);
	if (adoption->is_managed && !adoption->force)
		check_abandoned(adoption, table);

	claim = claim_format(table, adoption->newest, "ADOPT");
	catalog_insert_table(table);
	claim_record(table, &claim);
	log_withhold(table, claim.version);
	claim_adopted(table, &claim);
	return true;
}

/* A native table's columns have the names of the data's. */
static const char *
column_name(const cl_field *field)
{
	const char *name = lake_from_utf8(field->name);

	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN || SystemAttributeByName(name) != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_DEFINITION),
		        errmsg("cannot adopt a table with a column named \"%s\"", name),
		        errdetail("PostgreSQL cannot use that name."),
		        errhint("Use carbonlake.attach(), which gives the column another."));
	return quote_identifier(name);
}

static char *
create_statement(const Adoption *adoption, const cl_write_rules *rules)
{
	const cl_schema *schema = cl_snapshot_schema(adoption->newest);
	StringInfoData partitions;
	StringInfoData sql;

	initStringInfo(&partitions);
	for (int i = 0; i < rules->num_partition_fields; i++)
		appendStringInfo(&partitions, "%s%s", i > 0 ? ", " : "",
		                 column_name(&schema->fields[rules->partition_fields[i]]));

	initStringInfo(&sql);
	appendStringInfo(
	    &sql, "CREATE TABLE %s (",
	    quote_qualified_identifier(get_namespace_name(adoption->namespace), adoption->name));
	for (int i = 0; i < schema->num_fields; i++)
		appendStringInfo(&sql, "%s%s %s%s", i > 0 ? ", " : "", column_name(&schema->fields[i]),
		                 inferred_type_name(&schema->fields[i]),
		                 schema->fields[i].nullable ? "" : " NOT NULL");
	appendStringInfo(&sql, ") USING carbonlake WITH (location = %s",
	                 quote_literal_cstr(adoption->location));
	if (adoption->server != NULL)
		appendStringInfo(&sql, ", server = %s", quote_literal_cstr(adoption->server));
	if (partitions.len > 0)
		appendStringInfo(&sql, ", partition_by = %s", quote_literal_cstr(partitions.data));
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

static void
check_storable(const cl_schema *schema)
{
	for (int i = 0; i < schema->num_fields; i++)
	{
		const cl_field *field = &schema->fields[i];
		Oid type;
		int32 typmod;

		lake_infer_type(field, &type, &typmod);
		(void) datum_writer_create(lake_from_utf8(field->name), field, type, typmod);
	}
}

static const cl_snapshot *
open_newest(TableAddress address)
{
	cl_snapshot **snapshot = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	cl_snapshot_info info;

	if (target_find(address) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("cannot adopt a Delta table that this transaction has changed"),
		        errhint("Commit first."));
	lake_check(cl_snapshot_open(address.key, NEWEST_VERSION, snapshot));
	lake_check(cl_snapshot_describe(*snapshot, &info));
	if (info.version < 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("cannot adopt \"%s\", which is plain Parquet", address.location),
		        errhint("Give the folder a Delta log with carbonlake.convert()."));
	return *snapshot;
}

static void
create_table(const Adoption *adoption, const char *sql)
{
	waiting = adoption;
	PG_TRY();
	{
		run_ddl(sql);
	}
	PG_FINALLY();
	{
		waiting = NULL;
	}
	PG_END_TRY();
}

Datum
carbonlake_adopt(PG_FUNCTION_ARGS)
{
	Adoption adoption = {.location = optional_text(fcinfo, 1),
	                     .force = !PG_ARGISNULL(3) && PG_GETARG_BOOL(3)};
	const ForeignServer *server;
	cl_write_rules rules;
	RangeVar *name;

	require_argument(fcinfo, 0, "name");
	require_argument(fcinfo, 1, "location");
	PreventCommandIfReadOnly("carbonlake.adopt()");
	server = location_server(adoption.location, optional_text(fcinfo, 2));
	check_location(adoption.location, LOCATION_READ);
	check_location(adoption.location, LOCATION_WRITE);

	name = makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(0)));
	adoption.namespace = RangeVarGetCreationNamespace(name);
	adoption.name = name->relname;
	adoption.server = is_url(adoption.location) ? server->servername : NULL;
	adoption.newest = open_newest(named_address(adoption.location, server));

	/* Others could no longer add rows, so we must be able to. */
	lake_check(cl_snapshot_write_rules(adoption.newest, false, &rules));
	(void) rules_create(cl_snapshot_schema(adoption.newest), &rules);
	check_storable(cl_snapshot_schema(adoption.newest));
	adoption.is_managed = rules.managed;

	create_table(&adoption, create_statement(&adoption, &rules));
	PG_RETURN_OID(get_relname_relid(adoption.name, adoption.namespace));
}
