/* The options of foreign tables, and who may set them. */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/foreign/foreign.h"
#include "pg/native/options.h"

PG_FUNCTION_INFO_V1(carbonlake_fdw_validator);

/* The options that one kind of object takes. Both lists end with NULL. */
typedef struct OptionSet
{
	const char *const *supported;
	const char *const *reserved;
} OptionSet;

static const char *const no_options[] = {NULL};

/* options_parse() reads those from "sort_columns" on, as it does for a native table. */
static const OptionSet table_options = {
    (const char *const[]){"location", "version", "updatable", "create", "sort_columns",
                          "sort_scope", "index_columns", "column_groups", "partition_by",
                          "bucket_by", "buckets", "compression", "blocklet_rows", "file_size",
                          "deletion_vectors", NULL},
    (const char *const[]){"flush_interval", "retention", "auto_maintenance", NULL}};
static const OptionSet column_options = {(const char *const[]){"column_name", NULL}, no_options};
static const OptionSet import_options = {(const char *const[]){"location", NULL}, no_options};
static const OptionSet server_options = {
    no_options, (const char *const[]){"endpoint", "region", "url_style", NULL}};
static const OptionSet user_options = {
    no_options, (const char *const[]){"access_key_id", "secret_access_key", "session_token", NULL}};
static const OptionSet wrapper_options = {no_options, no_options};

static bool
is_listed(const char *const *names, const char *name)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

static void
check_option_names(List *options, const OptionSet *set)
{
	ListCell *cell;

	foreach (cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;
		StringInfoData valid;

		if (is_listed(set->supported, name))
			continue;
		if (is_listed(set->reserved, name))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("option \"%s\" is not supported yet", name));

		initStringInfo(&valid);
		for (const char *const *known = set->supported; *known != NULL; known++)
			appendStringInfo(&valid, "%s%s", valid.len > 0 ? ", " : "", *known);
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
		        errmsg("invalid option \"%s\"", name),
		        valid.len > 0 ? errhint("Valid options here are: %s.", valid.data)
		                      : errhint("There are no valid options here."));
	}
}

static const char *
find_option(List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, name) == 0)
			return defGetString(option);
	}
	return NULL;
}

static bool
boolean_option(List *options, const char *name, bool fallback)
{
	const char *text = find_option(options, name);
	bool value = fallback;

	if (text != NULL && !parse_bool(text, &value))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("invalid value for option \"%s\": \"%s\"", name, text),
		        errdetail("The value must be a Boolean, such as \"true\" or \"false\"."));
	return value;
}

static int64
parse_version(const char *text)
{
	char *end;
	int64 version;

	errno = 0;
	version = strtoll(text, &end, 10);
	if (errno != 0 || end == text || *end != '\0' || version < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("invalid value for option \"version\": \"%s\"", text),
		        errdetail("A version is a whole number, from 0."));
	return version;
}

static TableAddress
parse_address(List *options)
{
	const char *location = find_option(options, "location");
	const char *version = find_option(options, "version");

	if (location == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
		        errmsg("option \"location\" is required for a foreign lake table"));
	return (TableAddress){location, version != NULL ? parse_version(version) : NEWEST_VERSION};
}

void
check_location(const char *location, LocationUse use)
{
	bool write = use == LOCATION_WRITE;

	/* The rest of a URL may hold a secret, so only its scheme is shown. */
	if (!is_absolute_path(location) && strstr(location, "://") != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("locations that start with \"%.*s://\" are not supported yet",
		               (int) (strstr(location, "://") - location), location),
		        errhint("Give an absolute path on the server."));
	if (!has_privs_of_role(GetUserId(),
	                       write ? ROLE_PG_WRITE_SERVER_FILES : ROLE_PG_READ_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to name a path on the server"),
		        errdetail("Only roles with the privileges of %s may do so.",
		                  write ? "pg_write_server_files" : "pg_read_server_files"));
	if (!is_absolute_path(location))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("location \"%s\" is not an absolute path", location));
}

static void
check_table_options(List *options)
{
	TableAddress address;

	check_option_names(options, &table_options);
	address = parse_address(options);
	check_location(address.location, LOCATION_READ);
	(void) options_parse(options, NULL, NULL, NULL);
	(void) boolean_option(options, "updatable", true);
	if (!boolean_option(options, "create", false))
		return;
	check_location(address.location, LOCATION_WRITE);
	if (address.version != NEWEST_VERSION)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("options \"create\" and \"version\" cannot be used together"));
}

/* ALTER passes all of the resulting options, so changing any needs the right to name the path. */
Datum
carbonlake_fdw_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));

	switch (PG_GETARG_OID(1))
	{
		case ForeignTableRelationId:
			check_table_options(options);
			break;
		case AttributeRelationId:
			check_option_names(options, &column_options);
			break;
		case ForeignServerRelationId:
			check_option_names(options, &server_options);
			break;
		case UserMappingRelationId:
			check_option_names(options, &user_options);
			break;
		default:
			check_option_names(options, &wrapper_options);
	}
	PG_RETURN_VOID();
}

static List *
options_of(Relation relation)
{
	return GetForeignTable(RelationGetRelid(relation))->options;
}

TableAddress
table_address(Relation relation)
{
	return parse_address(options_of(relation));
}

bool
table_is_updatable(Relation relation)
{
	List *options = options_of(relation);

	return boolean_option(options, "updatable", true) && find_option(options, "version") == NULL;
}

bool
table_is_created(Relation relation)
{
	return boolean_option(options_of(relation), "create", false);
}

cl_write_options
table_write_options(Relation relation, const cl_schema *schema)
{
	return options_parse(options_of(relation), relation, schema, match_columns(relation, schema))
	    .write;
}

const char *
data_column_name(Relation relation, AttrNumber attnum)
{
	const char *name =
	    find_option(GetForeignColumnOptions(RelationGetRelid(relation), attnum), "column_name");

	return name != NULL ? name : NameStr(TupleDescAttr(relation->rd_att, attnum - 1)->attname);
}

const char *
import_folder(const ImportForeignSchemaStmt *statement)
{
	const char *folder;

	check_option_names(statement->options, &import_options);
	folder = find_option(statement->options, "location");
	if (folder == NULL)
	{
		/* The parser cuts long names, and what is left could be another folder. */
		folder = statement->remote_schema;
		if (strlen(folder) >= (size_t) (NAMEDATALEN - 1))
			ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
			        errmsg("path \"%s\" is too long to be given as a schema's name", folder),
			        errhint("Give any name, and add OPTIONS (location '...')."));
	}
	check_location(folder, LOCATION_READ);
	return folder;
}
