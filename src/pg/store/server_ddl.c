/* An event trigger for what a validator cannot see: which server a statement concerns. */
#include "postgres.h"

#include "access/relation.h"
#include "commands/event_trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/foreign/foreign.h"
#include "pg/native/catalog.h"

PG_FUNCTION_INFO_V1(carbonlake_check_server_use);

/* Native tables know their server by name, as their dumps do. */
static void
check_rename(const RenameStmt *statement)
{
	const char *name = strVal(statement->object);
	ListCell *cell;

	foreach (cell, catalog_list_tables())
	{
		const NativeTable *table = lfirst(cell);
		const char *table_name = get_rel_name(table->relid);

		if (table->server != NULL && strcmp(table->server, name) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			        errmsg("cannot rename server \"%s\", which a native lake table uses", name),
			        table_name ? errdetail("That table is \"%s\".", table_name) : 0,
			        errhint("Release the table first, and adopt it afterwards."));
	}
}

static bool
changes_options(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_GenericOptions)
			return true;
	}
	return false;
}

/* PostgreSQL asks for USAGE only at CREATE, but a new location reaches as far. */
static void
check_new_options(void)
{
	Relation relation = open_command_table();

	if (relation == NULL)
		return;
	(void) usable_server(
	    GetForeignServer(GetForeignServerIdByRelId(RelationGetRelid(relation)))->servername);
	relation_close(relation, NoLock);
}

Datum
carbonlake_check_server_use(PG_FUNCTION_ARGS)
{
	const Node *statement;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (IsA(statement, RenameStmt) &&
	    ((const RenameStmt *) statement)->renameType == OBJECT_FOREIGN_SERVER)
		check_rename((const RenameStmt *) statement);
	else if (IsA(statement, AlterTableStmt) && changes_options((const AlterTableStmt *) statement))
		check_new_options();
	PG_RETURN_VOID();
}
