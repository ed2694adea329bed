/*
 * PostgreSQL checks every stored option when any one changes, and would reject ours. So on a native
 * table we carry out these subcommands ourselves, for its options too.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/reloptions.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/rel.h"

#include "pg/native/alter_options.h"
#include "pg/native/log.h"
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

static bool
same_fields(cl_field_list a, cl_field_list b)
{
	return a.count == b.count &&
	       (a.count == 0 || memcmp(a.fields, b.fields, a.count * sizeof(int)) == 0);
}

static void
check_options(Relation relation, List *options)
{
	const cl_schema *schema = source_schema(relation, log_open_newest(source_table(relation)));
	const NativeOptions before = options_read(relation, schema);
	const NativeOptions after =
	    options_parse(options, relation, schema, source_map_fields(relation, schema));
	List *others = list_copy(options);

	if (strcmp(before.location ? before.location : "", after.location ? after.location : "") != 0)
		refuse_change("location", relation);
	if (!same_fields(before.write.partition_columns, after.write.partition_columns))
		refuse_change("partition_by", relation);
	options_extract(&others);
	heap_reloptions(relation->rd_rel->relkind,
	                transformRelOptions((Datum) 0, others, NULL, NULL, false, false), true);
}

static void
take_commands(AlterTableStmt *statement, Relation relation)
{
	const Oid relid = RelationGetRelid(relation);
	List *options = options_stored(relid);
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (!changes_options(command))
			continue;
		options = apply_command(options, command);
		statement->cmds = foreach_delete_current(statement->cmds, cell);
	}
	check_options(relation, options);
	options_replace(relid, options);
	InvokeObjectPostAlterHook(RelationRelationId, relid, 0);
}

void
alter_options_take(Node *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) statement;
	Oid relid;
	Relation relation;

	if (!alter_options_wanted(statement) ||
	    !catalog_is_native(RangeVarGetRelid(alter->relation, NoLock, true)))
		return;
	PreventCommandIfReadOnly(CreateCommandName(statement));
	PreventCommandIfParallelMode(CreateCommandName(statement));
	relid = AlterTableLookupRelation(alter, AlterTableGetLockLevel(alter->cmds));

	/* The name may have passed to another relation while we waited. */
	if (!catalog_is_native(relid))
		return;
	relation = relation_open(relid, NoLock);
	take_commands(alter, relation);
	relation_close(relation, NoLock);
}
