#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/pushdown/aggregates.h"
#include "pg/scan/groups.h"

struct Groups
{
	List *exprs; /* The keys, and then the aggregates. */
	int num_keys;

	/*
	 * Empty; or a limit, then three integers for each sort key: its index in `exprs`, whether it
	 * descends, and whether NULLs come first.
	 */
	List *top;

	/* For one run. */
	QueryBuilder *builder;
	ResultColumn *columns;
	DatumReader **readers; /* For the plain columns. */
};

Groups *
groups_create(List *exprs, List *description)
{
	Groups *groups = palloc0(sizeof(Groups));

	groups->exprs = exprs;
	groups->num_keys = linitial_int(linitial(description));
	groups->top = lsecond(description);
	return groups;
}

static int
num_sort_keys(const Groups *groups)
{
	return list_length(groups->top) / 3;
}

/* Its output is an index into `exprs`. */
static cl_sort_key
sort_key(const Groups *groups, int i)
{
	return (cl_sort_key){.output = list_nth_int(groups->top, 3 * i + 1),
	                     .descending = list_nth_int(groups->top, 3 * i + 2),
	                     .nulls_first = list_nth_int(groups->top, 3 * i + 3)};
}

static void
describe_top(const Groups *groups)
{
	cl_sort_key *keys = palloc(num_sort_keys(groups) * sizeof(cl_sort_key));

	for (int i = 0; i < num_sort_keys(groups); i++)
	{
		keys[i] = sort_key(groups, i);
		keys[i].output = groups->columns[keys[i].output].output;
	}
	lake_check(cl_query_top(groups->builder->query, keys, num_sort_keys(groups),
	                        linitial_int(groups->top)));
}

static DatumReader *
create_reader(const Groups *groups, int index)
{
	Node *expr = list_nth(groups->exprs, index);
	cl_field result = {.name = "?column?", .type = groups->columns[index].type, .field_id = -1};
	const char *name = result.name;
	cl_type read_as;

	if (IsA(expr, Var))
		name = get_attname(RelationGetRelid(groups->builder->relation), ((Var *) expr)->varattno,
		                   false);
	return datum_reader_create(name, &result, getBaseType(exprType(expr)), -1, &read_as);
}

int
groups_describe(Groups *groups, QueryBuilder *builder)
{
	int count = list_length(groups->exprs);

	groups->builder = builder;
	groups->columns = builder_aggregation(builder, groups->exprs, groups->num_keys);
	if (groups->columns == NULL)
		elog(ERROR, "the core refused an aggregate that it accepted during planning");
	groups->readers = palloc0(count * sizeof(void *));
	for (int i = 0; i < count; i++)
	{
		if (groups->columns[i].form == RESULT_PLAIN)
			groups->readers[i] = create_reader(groups, i);
	}
	if (groups->top != NIL)
		describe_top(groups);

	/* No column takes more than two outputs. */
	return 2 * count;
}

static Datum
read_column(Groups *groups, Cursor *cursor, int index, bool *is_null)
{
	const ResultColumn *column = &groups->columns[index];
	cl_value count = {.int64 = 0};
	cl_value sum;

	if (column->form == RESULT_PLAIN)
		return cursor_datum(cursor, column->output, groups->readers[index], is_null);
	cursor_value(cursor, column->output, &sum);
	if (column->form >= RESULT_NUMERIC_AVERAGE)
		cursor_value(cursor, column->count_output, &count);
	*is_null = sum.is_null;
	return sum.is_null ? 0 : finish_sum(column, &sum, count.int64);
}

void
groups_store(Groups *groups, Cursor *cursor, TupleTableSlot *slot)
{
	for (int i = 0; i < list_length(groups->exprs); i++)
		slot->tts_values[i] = read_column(groups, cursor, i, &slot->tts_isnull[i]);
}

static void
explain_top(const Groups *groups, List *texts, ExplainState *es)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%d by ", linitial_int(groups->top));
	for (int i = 0; i < num_sort_keys(groups); i++)
	{
		cl_sort_key key = sort_key(groups, i);

		appendStringInfo(&text, "%s%s%s", i > 0 ? ", " : "", (char *) list_nth(texts, key.output),
		                 key.descending ? " DESC" : "");
		if (key.nulls_first != key.descending)
			appendStringInfoString(&text, key.nulls_first ? " NULLS FIRST" : " NULLS LAST");
	}
	ExplainPropertyText("Pushed Top-N", text.data, es);
}

void
groups_explain(const Groups *groups, List *texts, ExplainState *es)
{
	if (groups->num_keys > 0)
		ExplainPropertyList("Pushed Group Key", list_truncate(list_copy(texts), groups->num_keys),
		                    es);
	if (groups->num_keys < list_length(texts))
		ExplainPropertyList("Pushed Aggregates", list_copy_tail(texts, groups->num_keys), es);
	if (groups->top != NIL)
		explain_top(groups, texts, es);
}
