#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/lake.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/scan/groups.h"

/* Beyond this many groups, choosing the first ones early saves little. */
#define MAX_TOP_GROUPS 1000000

struct Groups
{
	List *exprs;
	List *key_refs;
	List *directions;
	List *preaggregate;
	Aggregation aggregation;

	/* Where the hidden expressions of each kind start. */
	int first_having;
	int first_sort_value;
	int first_count;

	DatumReader **readers; /* For the plain columns, in one run. */
};

Groups *
groups_create(List *exprs, List *description)
{
	Groups *groups = palloc0(sizeof(Groups));
	List *sizes = list_nth(description, GROUPING_SIZES);

	groups->exprs = exprs;
	groups->key_refs = list_nth(description, GROUPING_KEY_REFS);
	groups->directions = list_nth(description, GROUPING_DIRECTIONS);
	groups->preaggregate = list_nth(description, GROUPING_PREAGGREGATE);
	groups->first_having = lsecond_int(sizes);
	groups->first_sort_value = groups->first_having + lthird_int(sizes);
	groups->first_count = groups->first_sort_value + list_length(groups->directions);
	groups->aggregation.exprs = list_truncate(list_copy(exprs), groups->first_having);
	groups->aggregation.num_keys = linitial_int(sizes);
	groups->aggregation.sets = list_nth(description, GROUPING_SETS);
	return groups;
}

static Node *
hidden_expr(const Groups *groups, int index)
{
	return (Node *) list_nth_node(RelabelType, groups->exprs, index)->arg;
}

static void
check_accepted(bool accepted)
{
	if (!accepted)
		elog(ERROR, "the core refused a part of a grouping that it accepted during planning");
}

static cl_sort_key
sort_key(const Groups *groups, int i)
{
	List *direction = list_nth(groups->directions, i);

	return (cl_sort_key){.descending = linitial_int(direction),
	                     .nulls_first = lsecond_int(direction)};
}

/* LIMIT plus OFFSET. Zero if all groups are to be returned. */
static uint64
compute_limit(const Groups *groups, const QueryBuilder *builder)
{
	uint64 limit = 0;

	for (int i = groups->first_count; i < list_length(groups->exprs); i++)
	{
		Datum count;
		bool is_null;

		builder_evaluate(builder, hidden_expr(groups, i), &count, &is_null);
		if (is_null ? i == groups->first_count : DatumGetUInt64(count) > MAX_TOP_GROUPS)
			return 0;
		limit += is_null ? 0 : DatumGetUInt64(count);
	}
	return limit;
}

static void
describe_top(const Groups *groups, QueryBuilder *builder, uint64 limit)
{
	int count = list_length(groups->directions);
	cl_sort_key *keys = palloc(count * sizeof(cl_sort_key));

	for (int i = 0; i < count; i++)
	{
		const cl_expr *value = builder_sort_value(
		    builder, &groups->aggregation, hidden_expr(groups, groups->first_sort_value + i));

		check_accepted(value != NULL);
		keys[i] = sort_key(groups, i);
		lake_check(cl_query_sort_value(builder->query, value, &keys[i].output));
	}
	lake_check(cl_query_top(builder->query, keys, count, limit));
}

static void
describe_choice(const Groups *groups, QueryBuilder *builder)
{
	uint64 limit = compute_limit(groups, builder);

	builder_enter_groups(builder, &groups->aggregation);
	for (int i = groups->first_having; i < groups->first_sort_value; i++)
	{
		bool exact;
		const cl_expr *condition =
		    builder_having(builder, &groups->aggregation, hidden_expr(groups, i), &exact);

		check_accepted(condition != NULL);
		lake_check(cl_query_having(builder->query, condition));
	}
	if (limit > 0)
		describe_top(groups, builder, limit);
}

static DatumReader *
create_reader(Node *expr, const char *name, const ResultColumn *column)
{
	cl_field result = {.name = name, .type = column->type, .field_id = -1};
	int32 typmod = -1;
	Oid type = getBaseType(exprType(expr));
	cl_type read_as;

	/* The core holds char(n) without its padding, which the reader puts back. */
	if (type == BPCHAROID)
	{
		if (IsA(expr, Aggref))
			expr = (Node *) linitial_node(TargetEntry, ((Aggref *) expr)->args)->expr;
		typmod = exprTypmod(expr);
		getBaseTypeAndTypmod(exprType(expr), &typmod);
	}
	return datum_reader_create(name, &result, type, typmod, &read_as);
}

void
groups_describe_preaggregate(const Groups *groups, QueryBuilder *builder)
{
	if (groups->preaggregate != NIL)
		preaggregate_use(builder, groups->preaggregate);
}

int
groups_describe(Groups *groups, QueryBuilder *builder)
{
	Aggregation *aggregation = &groups->aggregation;
	int count = list_length(aggregation->exprs);

	check_accepted(builder_aggregation(builder, aggregation));
	groups->readers = palloc0(count * sizeof(void *));
	for (int i = 0; i < count; i++)
	{
		Node *expr = list_nth(aggregation->exprs, i);

		if (aggregation->columns[i].form == RESULT_PLAIN)
			groups->readers[i] =
			    create_reader(expr, builder_column_name(builder, expr), &aggregation->columns[i]);
	}
	if (groups->first_having < list_length(groups->exprs))
		describe_choice(groups, builder);
	return NUM_PARTS * count + 1;
}

static bool
set_lacks(const Groups *groups, int set, int key)
{
	return groups->aggregation.sets != NIL && (groups->aggregation.set_masks[set] >> key & 1) == 0;
}

static Datum
compute_grouping(const Groups *groups, const GroupingFunc *call, int set)
{
	uint32 bits = 0;
	ListCell *cell;

	foreach (cell, call->refs)
	{
		bits <<= 1;
		for (int key = 0; key < list_length(groups->key_refs); key++)
			bits |= list_nth_int(groups->key_refs, key) == lfirst_int(cell) &&
			        set_lacks(groups, set, key);
	}
	return Int32GetDatum((int32) bits);
}

static Datum
read_column(const Groups *groups, Cursor *cursor, int index, int set, bool *is_null)
{
	const ResultColumn *column = &groups->aggregation.columns[index];
	cl_value parts[NUM_PARTS];

	*is_null = index < groups->aggregation.num_keys && set_lacks(groups, set, index);
	if (*is_null)
		return 0;
	if (column->form == RESULT_PLAIN)
		return cursor_datum(cursor, column->outputs[PART_VALUE], groups->readers[index], is_null);
	if (column->form == RESULT_GROUPING)
		return compute_grouping(groups, list_nth(groups->exprs, index), set);
	for (int part = 0; part < NUM_PARTS; part++)
	{
		if (column->outputs[part] != NO_OUTPUT)
			cursor_value(cursor, column->outputs[part], &parts[part]);
	}
	return finish_aggregate(column, parts, is_null);
}

void
groups_store(Groups *groups, Cursor *cursor, TupleTableSlot *slot)
{
	cl_value set = {.int64 = 0};

	if (groups->aggregation.sets != NIL)
		cursor_value(cursor, groups->aggregation.set_output, &set);
	for (int i = 0; i < groups->first_having; i++)
		slot->tts_values[i] = read_column(groups, cursor, i, (int) set.int64, &slot->tts_isnull[i]);
}

static void
explain_range(const char *label, List *texts, int first, int end, ExplainState *es)
{
	if (first < end)
		ExplainPropertyList(label, list_truncate(list_copy_tail(texts, first), end - first), es);
}

static void
explain_sets(const Groups *groups, List *texts, ExplainState *es)
{
	List *sets = NIL;
	ListCell *set;
	ListCell *key;

	foreach (set, groups->aggregation.sets)
	{
		const char *keys = "";

		foreach (key, (List *) lfirst(set))
			keys = psprintf("%s%s%s", keys, keys[0] ? ", " : "",
			                (char *) list_nth(texts, lfirst_int(key)));
		sets = lappend(sets, psprintf("(%s)", keys));
	}
	ExplainPropertyList("Pushed Grouping Sets", sets, es);
}

/* LIMIT plus OFFSET: their sum if they are plain numbers. */
static const char *
limit_text(const Groups *groups, List *texts)
{
	const char *text = "";
	bool plain = true;
	uint64 sum = 0;

	for (int i = groups->first_count; i < list_length(texts); i++)
	{
		const Const *count = (Const *) hidden_expr(groups, i);

		plain = plain && IsA(count, Const) && !count->constisnull;
		sum += plain ? DatumGetUInt64(count->constvalue) : 0;
		text = psprintf("%s%s%s", text, text[0] ? " + " : "", (char *) list_nth(texts, i));
	}
	return plain ? psprintf(UINT64_FORMAT, sum) : text;
}

static void
explain_top(const Groups *groups, List *texts, ExplainState *es)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%s by ", limit_text(groups, texts));
	for (int i = 0; i < list_length(groups->directions); i++)
	{
		cl_sort_key key = sort_key(groups, i);

		appendStringInfo(&text, "%s%s%s", i > 0 ? ", " : "",
		                 (char *) list_nth(texts, groups->first_sort_value + i),
		                 key.descending ? " DESC" : "");
		if (key.nulls_first != key.descending)
			appendStringInfoString(&text, key.nulls_first ? " NULLS FIRST" : " NULLS LAST");
	}
	ExplainPropertyText("Pushed Top-N", text.data, es);
}

void
groups_explain(const Groups *groups, List *texts, ExplainState *es)
{
	int num_keys = groups->aggregation.num_keys;

	if (groups->preaggregate != NIL)
		ExplainPropertyText("Pre-aggregate", preaggregate_name(groups->preaggregate), es);
	explain_range("Pushed Group Key", texts, 0, num_keys, es);
	if (groups->aggregation.sets != NIL)
		explain_sets(groups, texts, es);
	explain_range("Pushed Aggregates", texts, num_keys, groups->first_having, es);
	explain_range("Pushed Having", texts, groups->first_having, groups->first_sort_value, es);
	if (groups->directions != NIL)
		explain_top(groups, texts, es);
}
