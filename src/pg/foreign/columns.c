/* Writes the SQL that declares columns over existing data. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/heap.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/types/types.h"

static bool
is_free_name(const char *name, List *taken)
{
	ListCell *cell;

	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN || SystemAttributeByName(name) != NULL)
		return false;
	foreach (cell, taken)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return false;
	}
	return true;
}

/* Cuts a name to fit, and numbers it if that is not enough to make it free. */
static char *
substitute_name(const char *name, List *taken)
{
	const char *suffix = "";

	for (int number = 1;; number++)
	{
		int room = NAMEDATALEN - 1 - (int) strlen(suffix);
		char *candidate =
		    psprintf("%.*s%s", pg_mbcliplen(name, (int) strlen(name), room), name, suffix);

		if (is_free_name(candidate, taken))
			return candidate;
		suffix = psprintf("_%d", number);
	}
}

const char *
inferred_type_name(const cl_field *field)
{
	Oid type;
	int32 typmod;

	lake_infer_type(field, &type, &typmod);
	return format_type_with_typemod(type, typmod);
}

List *
define_columns(const cl_schema *schema, const bool *skip, List *taken)
{
	const char **names = palloc0(schema->num_fields * sizeof(char *));
	List *definitions = NIL;

	if (schema->num_fields > MaxHeapAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
		        errmsg("the data has %d columns, but a table can have at most %d",
		               schema->num_fields, MaxHeapAttributeNumber),
		        errhint("Declare the ones that you need with CREATE FOREIGN TABLE."));

	/* Names that can stay as they are come first, so that no substitute displaces one. */
	taken = list_copy(taken);
	for (int i = 0; i < schema->num_fields; i++)
	{
		const char *name = skip != NULL && skip[i] ? "" : lake_from_utf8(schema->fields[i].name);

		if (is_free_name(name, taken))
		{
			names[i] = name;
			taken = lappend(taken, unconstify(char *, name));
		}
	}

	for (int i = 0; i < schema->num_fields; i++)
	{
		const char *options = "";

		if (skip != NULL && skip[i])
			continue;
		if (names[i] == NULL)
		{
			const char *original = lake_from_utf8(schema->fields[i].name);
			char *substitute = substitute_name(original, taken);

			ereport(NOTICE, errmsg("column \"%s\" will be called \"%s\"", original, substitute));
			options = psprintf(" OPTIONS (column_name %s)", quote_literal_cstr(original));
			names[i] = substitute;
			taken = lappend(taken, substitute);
		}
		definitions =
		    lappend(definitions, psprintf("%s %s%s", quote_identifier(names[i]),
		                                  inferred_type_name(&schema->fields[i]), options));
	}
	return definitions;
}

char *
create_table_statement(const char *namespace, const char *name, const char *server,
                       TableAddress address)
{
	List *columns = define_columns(cl_snapshot_schema(open_snapshot(address)), NULL, NIL);
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE FOREIGN TABLE %s (",
	                 quote_qualified_identifier(namespace, name));
	foreach (cell, columns)
		appendStringInfo(&sql, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
		                 (const char *) lfirst(cell));
	appendStringInfo(&sql, ") SERVER %s OPTIONS (location %s", quote_identifier(server),
	                 quote_literal_cstr(address.location));
	if (address.version != NEWEST_VERSION)
		appendStringInfo(&sql, ", version '" INT64_FORMAT "'", address.version);
	appendStringInfoChar(&sql, ')');
	return sql.data;
}
