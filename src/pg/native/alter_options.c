/*
 * PostgreSQL checks every stored option when any one changes, and would reject ours. So on a native
 * table we carry out these subcommands ourselves, for its options too.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/reloptions.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "pg/native/alter.h"
#include "pg/native/alter_options.h"
#include "pg/native/option_columns.h"
#include "pg/native/options.h"
#include "pg/native/source.h"

static bool
changes_options(const AlterTableCmd *command)
{
	return command->subtype == AT_SetRelOptions || command->subtype == AT_ResetRelOptions;
}

bool
alter_options_wanted(const Node *statement)
{
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return false;
	foreach (cell, ((const AlterTableStmt *) statement)->cmds)
	{
		if (changes_options(lfirst_node(AlterTableCmd, cell)))
			return true;
	}
	return false;
}

/* Both lists are of DefElem. */
static List *
apply_command(List *options, const AlterTableCmd *command)
{
	static char *namespaces[] = HEAP_RELOPT_NAMESPACES;
	const bool reset = command->subtype == AT_ResetRelOptions;
	List *changes = (List *) command->def;
	List *scratch = list_copy(changes);

	/* For its errors. PostgreSQL would take a missing value as "true". */
	if (!reset)
		options_extract(&scratch);
	return untransformRelOptions(
	    transformRelOptions(transformRelOptions((Datum) 0, options, NULL, NULL, false, false),
	                        changes, NULL, (void *) namespaces, false, reset));
}

static void
refuse_change(const char *option, Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("cannot change option \"%s\" of lake table \"%s\"", option,
	               RelationGetRelationName(relation)),
	        errhint("Create a new table, and copy the rows."));
}

/* Empty if the option is not set. */
static char *
value_of(List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return pstrdup(defGetString(lfirst_node(DefElem, cell)));
	}
	return pstrdup("");
}

static bool
option_differs(List *before, List *after, const char *name)
{
	return strcmp(value_of(before, name), value_of(after, name)) != 0;
}

/* The form of the value has been checked. */
static List *
partition_names(List *options)
{
	List *texts;
	List *names = NIL;
	ListCell *cell;

	(void) SplitIdentifierString(value_of(options, "partition_by"), ',', &texts);
	foreach (cell, texts)
		names = lappend(names, makeString(lfirst(cell)));
	return names;
}

static void
check_fixed_options(Relation relation, List *before, List *after)
{
	if (option_differs(before, after, "location"))
		refuse_change("location", relation);
	if (option_differs(before, after, "server"))
		refuse_change("server", relation);
	if (!equal(partition_names(before), partition_names(after)))
		refuse_change("partition_by", relation);
}

/* Column names wait for the statement's other subcommands. */
static void
check_forms(Relation relation, List *options)
{
	List *others = list_copy(options);
	Datum stored;

	(void) options_parse(options, NULL, NULL, NULL);
	options_extract(&others);
	stored = transformRelOptions((Datum) 0, others, NULL, NULL, false, false);
	if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		(void) partitioned_table_reloptions(stored, true);
	else
		(void) heap_reloptions(relation->rd_rel->relkind, stored, true);
}

static void
take_commands(AlterTableStmt *statement, Relation relation)
{
	const Oid relid = RelationGetRelid(relation);
	List *before = options_stored(relid);
	List *options = before;
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (!changes_options(command))
			continue;
		options = apply_command(options, command);
		statement->cmds = foreach_delete_current(statement->cmds, cell);
	}
	check_forms(relation, options);
	if (native_is_table(relation))
		check_fixed_options(relation, before, options);

	/* A note flushes a streaming table, which must still have its old options. */
	if (option_differs(before, options, "flush_interval"))
		alter_note(relid);
	options_replace(relid, options);

	/* It also has the options checked when the statement ends. A conversion checks them itself. */
	if (statement->cmds == NIL)
		option_columns_check(relation);
	else
		alter_note(relid);
	InvokeObjectPostAlterHook(RelationRelationId, relid, 0);
}

bool
alter_options_names_our_method(const char *access_method)
{
	return strcmp(access_method ? access_method : default_table_access_method, NATIVE_AM_NAME) == 0;
}

static bool
sets_our_method(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (command->subtype == AT_SetAccessMethod)
			return alter_options_names_our_method(command->name);
	}
	return false;
}

/* Whether the statement sets or resets an option that passes the test. */
static bool
names_option(const AlterTableStmt *statement, bool (*test)(const DefElem *option))
{
	ListCell *cell;
	ListCell *option;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		foreach (option, changes_options(command) ? (List *) command->def : NIL)
		{
			if (test(lfirst_node(DefElem, option)))
				return true;
		}
	}
	return false;
}

static bool
takes_our_options(const AlterTableStmt *statement, Oid relid)
{
	const char kind = get_rel_relkind(relid);

	if (kind == RELKIND_PARTITIONED_TABLE)
		return names_option(statement, options_is_ours) || alter_is_parent_with_options(relid);
	return catalog_is_native(relid) ||
	       ((kind == RELKIND_RELATION || kind == RELKIND_MATVIEW) && sets_our_method(statement));
}

static bool
is_flush_interval(const DefElem *option)
{
	return strcmp(option->defname, "flush_interval") == 0;
}

/* A new flush_interval shuts out inserters. A later lock would deadlock with an UPDATE. */
static LOCKMODE
lock_level(const AlterTableStmt *statement)
{
	const LOCKMODE level = AlterTableGetLockLevel(statement->cmds);

	return names_option(statement, is_flush_interval) ? Max(level, ShareRowExclusiveLock) : level;
}

void
alter_options_take(Node *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) statement;
	Oid relid;
	Relation relation;

	if (!alter_options_wanted(statement) ||
	    !takes_our_options(alter, RangeVarGetRelid(alter->relation, NoLock, true)))
		return;
	PreventCommandIfReadOnly(CreateCommandName(statement));
	PreventCommandIfParallelMode(CreateCommandName(statement));
	relid = AlterTableLookupRelation(alter, lock_level(alter));

	/* The name may have passed to another relation while we waited. */
	if (!takes_our_options(alter, relid))
		return;
	relation = relation_open(relid, NoLock);
	take_commands(alter, relation);
	relation_close(relation, NoLock);
}
