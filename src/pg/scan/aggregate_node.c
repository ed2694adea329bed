/* The executor node that returns the groups of a lake table, aggregated by the core. */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/pushdown/aggregates.h"
#include "pg/scan/nodes.h"

typedef struct AggregateScanState
{
	LakeScanState lake;
	List *exprs; /* The keys, and then the aggregates. */
	int num_keys;
	List *top;

	/* For one run. */
	ResultColumn *columns;
	DatumReader **readers; /* For the plain columns. */
} AggregateScanState;

/* The planner's last step turned parts of the filter into references to custom_scan_tlist. */
static Node *
resolve_references(Node *node, void *scan_tlist)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == INDEX_VAR)
		return (Node *) list_nth_node(TargetEntry, scan_tlist, ((Var *) node)->varattno - 1)->expr;
	return expression_tree_mutator(node, resolve_references, scan_tlist);
}

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	AggregateScanState *state = (AggregateScanState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Oid relid = linitial_oid(list_nth(plan->custom_private, AGGREGATE_SCAN_RELID));
	List *counts = list_nth(plan->custom_private, AGGREGATE_SCAN_COUNTS);
	Node *filter = resolve_references(linitial(plan->custom_exprs), plan->custom_scan_tlist);

	state->exprs =
	    list_truncate(get_tlist_exprs(plan->custom_scan_tlist, true), lsecond_int(counts));
	state->num_keys = linitial_int(counts);
	state->top = list_nth(plan->custom_private, AGGREGATE_SCAN_TOP);

	/* The table is in the range table, and so locked. */
	lake_node_begin(&state->lake, table_open(relid, NoLock), (List *) filter, eflags);
}

static void
end_scan(CustomScanState *node)
{
	lake_node_end_run(node);
	table_close(((LakeScanState *) node)->relation, NoLock);
}

static int
num_sort_keys(const AggregateScanState *state)
{
	return list_length(state->top) / 3;
}

/* Its output is an index into `exprs`. */
static cl_sort_key
sort_key(const AggregateScanState *state, int i)
{
	return (cl_sort_key){.output = list_nth_int(state->top, 3 * i + 1),
	                     .descending = list_nth_int(state->top, 3 * i + 2),
	                     .nulls_first = list_nth_int(state->top, 3 * i + 3)};
}

static void
describe_top(const AggregateScanState *state)
{
	cl_sort_key *keys = palloc(num_sort_keys(state) * sizeof(cl_sort_key));

	for (int i = 0; i < num_sort_keys(state); i++)
	{
		keys[i] = sort_key(state, i);
		keys[i].output = state->columns[keys[i].output].output;
	}
	lake_check(cl_query_top(state->lake.builder->query, keys, num_sort_keys(state),
	                        linitial_int(state->top)));
}

static DatumReader *
create_reader(const AggregateScanState *state, int index)
{
	Node *expr = list_nth(state->exprs, index);
	cl_field result = {.name = "?column?", .type = state->columns[index].type, .field_id = -1};
	const char *name = result.name;
	cl_type read_as;

	if (IsA(expr, Var))
		name = get_attname(RelationGetRelid(state->lake.relation), ((Var *) expr)->varattno, false);
	return datum_reader_create(name, &result, getBaseType(exprType(expr)), -1, &read_as);
}

static void
start_run(AggregateScanState *state)
{
	LakeScanState *lake = &state->lake;
	MemoryContext previous = MemoryContextSwitchTo(lake->run_context);
	int count = list_length(state->exprs);

	lake_node_describe(lake, NIL);
	state->columns = builder_aggregation(lake->builder, state->exprs, state->num_keys);
	if (state->columns == NULL)
		elog(ERROR, "the core refused an aggregate that it accepted during planning");
	state->readers = palloc0(count * sizeof(void *));
	for (int i = 0; i < count; i++)
	{
		if (state->columns[i].form == RESULT_PLAIN)
			state->readers[i] = create_reader(state, i);
	}
	if (state->top != NIL)
		describe_top(state);

	/* No column takes more than two outputs. */
	lake_node_start(lake, 2 * count);
	ExecStoreAllNullTuple(lake->base.ss.ss_ScanTupleSlot);
	MemoryContextSwitchTo(previous);
}

static Datum
read_column(AggregateScanState *state, int index, bool *is_null)
{
	const ResultColumn *column = &state->columns[index];
	Cursor *cursor = state->lake.cursor;
	cl_value count = {.int64 = 0};
	cl_value sum;

	if (column->form == RESULT_PLAIN)
		return cursor_datum(cursor, column->output, state->readers[index], is_null);
	cursor_value(cursor, column->output, &sum);
	if (column->form >= RESULT_NUMERIC_AVERAGE)
		cursor_value(cursor, column->count_output, &count);
	*is_null = sum.is_null;
	return sum.is_null ? 0 : finish_sum(column, &sum, count.int64);
}

/* Not through ExecScan(), which under EvalPlanQual would take this node for a join to recheck. */
static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	AggregateScanState *state = (AggregateScanState *) node;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	ExprContext *context = node->ss.ps.ps_ExprContext;

	if (state->lake.cursor == NULL)
		start_run(state);
	context->ecxt_scantuple = slot;
	for (ExecClearTuple(slot); cursor_next(state->lake.cursor); ExecClearTuple(slot))
	{
		MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

		ResetExprContext(context);
		for (int i = 0; i < list_length(state->exprs); i++)
			slot->tts_values[i] = read_column(state, i, &slot->tts_isnull[i]);
		MemoryContextSwitchTo(previous);
		ExecStoreVirtualTuple(slot);
		if (ExecQual(node->ss.ps.qual, context))
			return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
	return NULL;
}

static void
explain_top(const AggregateScanState *state, List *texts, ExplainState *es)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%d by ", linitial_int(state->top));
	for (int i = 0; i < num_sort_keys(state); i++)
	{
		cl_sort_key key = sort_key(state, i);

		appendStringInfo(&text, "%s%s%s", i > 0 ? ", " : "", (char *) list_nth(texts, key.output),
		                 key.descending ? " DESC" : "");
		if (key.nulls_first != key.descending)
			appendStringInfoString(&text, key.nulls_first ? " NULLS FIRST" : " NULLS LAST");
	}
	ExplainPropertyText("Pushed Top-N", text.data, es);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	AggregateScanState *state = (AggregateScanState *) node;
	LakeScanState *lake = &state->lake;
	List *texts = lake_node_deparse(lake, state->exprs, ancestors, es);

	ExplainPropertyText("Relation Name", RelationGetRelationName(lake->relation), es);
	if (state->num_keys > 0)
		ExplainPropertyList("Pushed Group Key", list_truncate(list_copy(texts), state->num_keys),
		                    es);
	if (state->num_keys < list_length(texts))
		ExplainPropertyList("Pushed Aggregates", list_copy_tail(texts, state->num_keys), es);
	if (state->top != NIL)
		explain_top(state, texts, es);
	lake_node_explain(lake, referenced_attnums((Node *) list_make2(state->exprs, lake->filter)),
	                  ancestors, es);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "CarbonlakeAggregate",
	                                          .BeginCustomScan = begin_scan,
	                                          .ExecCustomScan = exec_scan,
	                                          .EndCustomScan = end_scan,
	                                          .ReScanCustomScan = lake_node_end_run,
	                                          .ExplainCustomScan = explain_scan};

	return lake_node_create(sizeof(AggregateScanState), &methods);
}

const CustomScanMethods aggregate_scan_methods = {.CustomName = "CarbonlakeAggregate",
                                                  .CreateCustomScanState = create_state};
