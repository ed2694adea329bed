#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "pg/native/copied_options.h"
#include "pg/native/log.h"
#include "pg/native/option_columns.h"
#include "pg/native/options.h"
#include "pg/native/source.h"

/* An option's value, as it is being spelled anew. */
typedef struct NewValue
{
	StringInfoData text;
	const char *dropped; /* One of its columns that is gone, or NULL. */
	bool differs;
} NewValue;

static bool
is_named(const DefElem *option, const char *name)
{
	return option->defnamespace == NULL && strcmp(option->defname, name) == 0;
}

static bool
names_columns(const DefElem *option)
{
	return is_named(option, "sort_columns") || is_named(option, "index_columns") ||
	       is_named(option, "column_groups") || is_named(option, "partition_by") ||
	       is_named(option, "bucket_by");
}

/* NULL if the column is dropped. A name that no column had is left for the options' own check. */
static const char *
present_name(Relation relation, TupleDesc before, const char *name)
{
	for (int i = 0; i < before->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		if (strcmp(NameStr(TupleDescAttr(before, i)->attname), name) == 0)
			return attribute->attisdropped ? NULL : NameStr(attribute->attname);
	}
	return name;
}

/* Scribbles on `names`. */
static void
follow_group(Relation relation, TupleDesc before, char *names, NewValue *value)
{
	const char *separator = value->text.len > 0 ? "; " : "";
	List *columns;
	ListCell *cell;

	if (!SplitIdentifierString(names, ',', &columns))
		return;
	foreach (cell, columns)
	{
		const char *name = present_name(relation, before, lfirst(cell));

		value->differs |= name == NULL || strcmp(name, lfirst(cell)) != 0;
		if (name == NULL)
		{
			value->dropped = lfirst(cell);
			continue;
		}
		appendStringInfo(&value->text, "%s%s", separator, quote_identifier(name));
		separator = ", ";
	}
}

static NewValue
follow_value(Relation relation, TupleDesc before, DefElem *option)
{
	NewValue value = {0};
	ListCell *cell;

	initStringInfo(&value.text);
	foreach (cell, options_split_groups(pstrdup(defGetString(option))))
		follow_group(relation, before, lfirst(cell), &value);
	return value;
}

static void
report_dropped(Relation relation, const DefElem *option, const char *column, bool loses_option)
{
	const char *table = RelationGetRelationName(relation);

	if (is_named(option, "partition_by"))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
		        errmsg("cannot drop column \"%s\", which is in option \"partition_by\" of table "
		               "\"%s\"",
		               column, table),
		        errhint("Create a new table, and copy the rows."));
	if (loses_option)
		ereport(NOTICE, errmsg("resetting option \"%s\" of table \"%s\", which uses column \"%s\"",
		                       option->defname, table, column));
	else
		ereport(NOTICE, errmsg("removing column \"%s\" from option \"%s\" of table \"%s\"", column,
		                       option->defname, table));
}

static List *
without_option(List *options, const char *name)
{
	ListCell *cell;

	foreach (cell, options)
	{
		if (is_named(lfirst_node(DefElem, cell), name))
			return list_delete_cell(options, cell);
	}
	return options;
}

void
option_columns_follow(Relation relation, TupleDesc before)
{
	List *options = options_stored(RelationGetRelid(relation));
	bool differs = false;
	ListCell *cell;

	foreach (cell, list_copy(options))
	{
		DefElem *option = lfirst_node(DefElem, cell);
		NewValue value =
		    names_columns(option) ? follow_value(relation, before, option) : (NewValue){0};
		const bool is_bucketing = is_named(option, "bucket_by");

		if (!value.differs)
			continue;
		differs = true;
		option->arg = (Node *) makeString(value.text.data);
		if (value.dropped == NULL)
			continue;

		/* Hashing fewer columns is not the bucketing that anyone chose. */
		report_dropped(relation, option, value.dropped, is_bucketing || value.text.len == 0);
		if (is_bucketing || value.text.len == 0)
			options = list_delete_ptr(options, option);
		if (is_bucketing)
			options = without_option(options, "buckets");
	}
	if (differs)
		options_replace(RelationGetRelid(relation), options);
}

void
option_columns_check(Relation relation)
{
	if (native_is_table(relation))
		(void) options_read(relation,
		                    source_schema(relation, log_open_newest(source_table(relation))));
	else
		options_check_for_partitions(relation, options_stored(RelationGetRelid(relation)));
}
