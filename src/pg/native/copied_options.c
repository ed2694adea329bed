#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "utils/rel.h"

#include "pg/native/copied_options.h"
#include "pg/native/options.h"
#include "pg/relation.h"
#include "pg/types/types.h"

static DefElem *
find_definition(List *definitions, const char *name)
{
	ListCell *cell;

	foreach (cell, definitions)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/* PostgreSQL reports a missing table, and checks the right to use it. */
static List *
options_of_source(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, AccessShareLock, true);
	Relation relation;
	List *definitions;

	if (!OidIsValid(relid))
		return NIL;
	relation = relation_open(relid, NoLock);
	definitions =
	    foreign_is_table(relation) ? GetForeignTable(relid)->options : options_stored(relid);

	/* A new partition needs a stronger lock, and two sessions that raised ours would deadlock. */
	relation_close(relation, AccessShareLock);
	return options_extract(&definitions);
}

/* A server is of use only together with a URL. */
static bool
can_copy(const DefElem *definition, List *own)
{
	DefElem *location = find_definition(own, "location");

	if (strcmp(definition->defname, "server") == 0)
		return location != NULL && !is_absolute_path(defGetString(location));
	return strcmp(definition->defname, "location") != 0;
}

static List *
add_options_of(List *options, const RangeVar *source)
{
	ListCell *cell;

	foreach (cell, options_of_source(source))
	{
		DefElem *definition = lfirst_node(DefElem, cell);

		if (can_copy(definition, options) && find_definition(options, definition->defname) == NULL)
			options = lappend(options, definition);
	}
	return options;
}

List *
options_with_copied(const CreateStmt *create, List *own)
{
	List *options = list_copy(own);
	ListCell *cell;

	if (create->partbound != NULL)
		return add_options_of(options, linitial_node(RangeVar, create->inhRelations));
	foreach (cell, create->tableElts)
	{
		const TableLikeClause *like = lfirst(cell);

		if (IsA(like, TableLikeClause) && (like->options & CREATE_TABLE_LIKE_STORAGE) != 0)
			options = add_options_of(options, like->relation);
	}
	return options;
}

void
options_check_for_partitions(Relation parent, List *definitions)
{
	TupleDesc descriptor = CreateTupleDescCopyConstr(RelationGetDescr(parent));
	List *others = list_copy(definitions);
	int *fields = palloc(descriptor->natts * sizeof(int));
	int num_fields = 0;

	if (options_extract(&others) == NIL)
		return;
	if (find_definition(definitions, "location") != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("partitioned table \"%s\" cannot have option \"location\"",
		               RelationGetRelationName(parent)),
		        errhint("Give each partition a location of its own."));
	for (int i = 0; i < descriptor->natts; i++)
		fields[i] = TupleDescAttr(descriptor, i)->attisdropped ? -1 : num_fields++;
	(void) options_parse(definitions, parent, lake_schema_from_tupdesc(descriptor), fields);
}
