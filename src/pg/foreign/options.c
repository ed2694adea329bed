/* The options of foreign tables, and who may set them. */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/foreign/foreign.h"
#include "pg/native/options.h"
#include "pg/store/server.h"

PG_FUNCTION_INFO_V1(carbonlake_fdw_validator);

/*
 * The options that each kind of object takes. options_parse() reads a table's from "sort_columns"
 * on, as it does for a native table.
 */
static const char *const table_options[] = {"location",
                                            "version",
                                            "updatable",
                                            "create",
                                            "allow_outside_files",
                                            "sort_columns",
                                            "sort_scope",
                                            "index_columns",
                                            "column_groups",
                                            "partition_by",
                                            "bucket_by",
                                            "buckets",
                                            "compression",
                                            "blocklet_rows",
                                            "file_size",
                                            "deletion_vectors",
                                            "retention",
                                            "auto_maintenance",
                                            NULL};
static const char *const column_options[] = {"column_name", NULL};
static const char *const import_options[] = {"location", NULL};
static const char *const server_options[] = {"endpoint",
                                             "region",
                                             "url_style",
                                             "ca_file",
                                             "server_side_encryption",
                                             "kms_key_id",
                                             "use_aws_environment",
                                             "timeout",
                                             "max_attempts",
                                             NULL};
static const char *const user_options[] = {"access_key_id", "secret_access_key", "session_token",
                                           NULL};
static const char *const wrapper_options[] = {NULL};

static bool
is_listed(const char *const *names, const char *name)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

static void
check_option_names(List *options, const char *const *names)
{
	ListCell *cell;

	foreach (cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;
		StringInfoData valid;

		if (is_listed(names, name))
			continue;

		initStringInfo(&valid);
		for (const char *const *known = names; *known != NULL; known++)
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

TableAddress
parse_address(List *options)
{
	const char *location = find_option(options, "location");
	const char *version = find_option(options, "version");

	if (location == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
		        errmsg("option \"location\" is required for a foreign lake table"));
	return (TableAddress){location, version != NULL ? parse_version(version) : NEWEST_VERSION};
}

bool
allows_outside_files(List *options)
{
	return boolean_option(options, "allow_outside_files", false);
}

static void
check_table_options(List *options)
{
	TableAddress address;

	if (find_option(options, "flush_interval") != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a foreign table cannot have option \"flush_interval\""),
		        errdetail("Its rows are committed only once they are in its Delta log."),
		        errhint("Make the table native with carbonlake.adopt()."));
	check_option_names(options, table_options);
	address = parse_address(options);
	check_location(address.location, LOCATION_READ);
	(void) options_parse(options, NULL, NULL, NULL);
	(void) boolean_option(options, "updatable", true);
	(void) allows_outside_files(options);
	if (!boolean_option(options, "create", false))
		return;
	check_location(address.location, LOCATION_WRITE);
	if (address.version != NEWEST_VERSION)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("options \"create\" and \"version\" cannot be used together"));
}

static bool
holds_secret(List *options)
{
	return find_option(options, "secret_access_key") != NULL ||
	       find_option(options, "session_token") != NULL;
}

/* ALTER passes all of the resulting options, so changing any needs the right to name the path. */
Datum
carbonlake_fdw_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	ErrorContextCallback context = {error_context_stack};

	if (PG_GETARG_OID(1) == UserMappingRelationId || PG_GETARG_OID(1) == ForeignServerRelationId ||
	    holds_secret(options))
		hide_statement(&context);
	switch (PG_GETARG_OID(1))
	{
		case ForeignTableRelationId:
			check_table_options(options);
			break;
		case AttributeRelationId:
			check_option_names(options, column_options);
			break;
		case ForeignServerRelationId:
			check_option_names(options, server_options);
			server_check_options(options);
			break;
		case UserMappingRelationId:
			check_option_names(options, user_options);
			server_check_mapping(options);
			break;
		default:
			check_option_names(options, wrapper_options);
	}
	error_context_stack = context.previous;
	PG_RETURN_VOID();
}

static List *
options_of(Relation relation)
{
	return GetForeignTable(RelationGetRelid(relation))->options;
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

	check_option_names(statement->options, import_options);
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
