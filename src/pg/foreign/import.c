/* IMPORT FOREIGN SCHEMA, over a folder of tables. */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/scansup.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"

#define PARQUET_SUFFIX ".parquet"

static char *
table_name_for(const char *entry)
{
	size_t length = strlen(entry);
	size_t suffix = strlen(PARQUET_SUFFIX);
	char *name;

	if (length > suffix && pg_strcasecmp(entry + length - suffix, PARQUET_SUFFIX) == 0)
		length -= suffix;
	name = pnstrdup(entry, length);
	truncate_identifier(name, (int) length, true);
	return name;
}

List *
foreign_import(ImportForeignSchemaStmt *statement, Oid server)
{
	const char *folder = import_folder(statement);
	const ForeignServer *store = GetForeignServer(server);
	const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
	const char *const *entries;
	int num_entries;
	List *commands = NIL;

	lake_check(cl_list_tables(named_address(folder, store).key, &entries, &num_entries));
	for (int i = 0; i < num_entries; i++)
	{
		const char *entry = lake_from_utf8(entries[i]);
		const char *name = table_name_for(entry);
		TableAddress address = named_address(psprintf("%s%s%s", folder, separator, entry), store);

		/* Tables that are left out stay unopened, so EXCEPT can step around a damaged one. */
		CHECK_FOR_INTERRUPTS();
		if (IsImportableForeignTable(name, statement))
			commands = lappend(commands,
			                   create_table_statement(NULL, name, statement->server_name, address));
	}
	return commands;
}
