#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "pg/lake.h"
#include "pg/scan/hosted_rows.h"
#include "pg/scan/join.h"
#include "pg/scan/pipeline_node.h"

struct HashJoinStep
{
	cl_join_kind kind;
	int max_listed_keys;
	List *private;
	List *exprs;
	List *computed;
	PlanState *node;
	PlanState *child;
	bool child_has_run;

	MemoryContext context; /* For one filling of the build side. */
	cl_build **build;      /* Holds NULL if there is none. */
	const DatumReader **readers;
	cl_join_counters counters; /* Of the build sides that are released. */
};

static List *
join_exprs(const HashJoinStep *join, int index)
{
	return list_nth(join->exprs, index);
}

List *
join_columns(const HashJoinStep *join)
{
	return join_exprs(join, JOIN_COLUMNS);
}

List *
join_computed_exprs(const HashJoinStep *join)
{
	return join->computed;
}

HashJoinStep *
join_create(List *private, List *exprs, PlanState *node, PlanState *child)
{
	HashJoinStep *join = palloc0(sizeof(HashJoinStep));

	join->kind = linitial_int(list_nth(private, JOIN_SETTINGS));
	join->max_listed_keys = lsecond_int(list_nth(private, JOIN_SETTINGS));
	join->private = private;
	join->exprs = exprs;
	join->computed = list_make3(join_exprs(join, JOIN_PROBE_KEYS),
	                            join_exprs(join, JOIN_CONDITIONS), join_exprs(join, JOIN_FILTERS));
	join->node = node;
	join->child = child;
	join->context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake join", ALLOCSET_SMALL_SIZES);
	join->build = LAKE_OWNER(cl_build, CurrentMemoryContext);
	join->readers = palloc0(list_length(join_columns(join)) * sizeof(void *));
	return join;
}

void
join_release(HashJoinStep *join)
{
	cl_join_counters before = join->counters;

	if (*join->build == NULL)
		return;
	cl_build_count(*join->build, &join->counters);

	/* Buckets are read while the parent runs. */
	if (join->counters.bucket_rounds > before.bucket_rounds && join->child->instrument != NULL)
		InstrUpdateTupleCount(join->child->instrument,
		                      (double) (join->counters.build_rows - before.build_rows));
	cl_build_free(*join->build);
	*join->build = NULL;
}

bool
join_rescan(HashJoinStep *join, Bitmapset *changed)
{
	if (changed == NULL)
		return false;
	UpdateChangedParamSet(join->child, changed);
	if (join->child->chgParam == NULL &&
	    !uses_params(list_nth(join->private, JOIN_VALUES), changed))
		return false;
	join_release(join);
	return true;
}

static const cl_expr *
accepted(const cl_expr *expr)
{
	if (expr == NULL)
		elog(ERROR, "the core refused a part of a join that it accepted during planning");
	return expr;
}

static bool
fill_from_core(HashJoinStep *join, const cl_probe_query *probe)
{
	List *outputs;
	QueryBuilder *builder = build_node_describe(join->child, &outputs);
	int num_keys = list_length(join_exprs(join, JOIN_PROBE_KEYS));
	const cl_expr **values = palloc(list_length(outputs) * sizeof(void *));
	cl_build_query input;
	MemoryContext previous;

	if (builder == NULL)
		return false;
	previous = MemoryContextSwitchTo(((LakeScanState *) join->child)->run_context);
	for (int i = 0; i < num_keys; i++)
		values[i] = accepted(builder_expr(builder, list_nth(outputs, i)));
	for (int i = num_keys; i < list_length(outputs); i++)
	{
		JoinedColumn column = builder_any_column(builder, list_nth(outputs, i));

		values[i] = column.expr;
		join->readers[i - num_keys] = column.reader;
	}
	MemoryContextSwitchTo(previous);
	input = (cl_build_query){.query = builder->query,
	                         .source = builder->source->source,
	                         .count_pages = join->child->instrument != NULL,
	                         .values = values,
	                         .num_keys = num_keys,
	                         .num_columns = list_length(outputs) - num_keys};
	lake_check(cl_build_run(join->kind, &input, probe, join->build));
	build_node_finish(join->child);
	return true;
}

/* The child returns no tuples, so it is timed and counted from here, as a Hash node is. */
static bool
fill_from_build_node(HashJoinStep *join, const cl_probe_query *probe)
{
	Instrumentation *instrument = join->child->instrument;
	cl_join_counters counters = {0};
	bool filled;

	if (instrument != NULL)
		InstrStartNode(instrument);
	filled = fill_from_core(join, probe);
	if (filled)
		cl_build_count(*join->build, &counters);
	if (instrument != NULL)
		InstrStopNode(instrument, (double) counters.build_rows);
	return filled;
}

static bool
fill_from_tuples(HashJoinStep *join, const cl_probe_query *probe)
{
	HostedRows rows = {.child = join->child,
	                   .context = join->node->ps_ExprContext,
	                   .values = list_nth(join->private, JOIN_VALUES),
	                   .typed = list_nth(join->private, JOIN_TYPED),
	                   .probe_keys = probe->keys};

	return hosted_rows_load(&rows, join->kind, join->build, join->readers);
}

static bool
fill(HashJoinStep *join, const cl_probe_query *probe)
{
	/* The executor expects to be called in memory that lasts as long as the query. */
	MemoryContext previous = MemoryContextSwitchTo(join->node->state->es_query_cxt);
	bool filled;

	if (join->child_has_run || join->child->chgParam != NULL)
		ExecReScan(join->child);
	join->child_has_run = true;
	MemoryContextReset(join->context);
	MemoryContextSwitchTo(join->context);
	filled = list_nth(join->private, JOIN_VALUES) != NIL ? fill_from_tuples(join, probe)
	                                                     : fill_from_build_node(join, probe);
	MemoryContextSwitchTo(previous);
	if (!filled)
		join_release(join);
	return filled;
}

static void
add_columns(const HashJoinStep *join, QueryBuilder *builder, const cl_expr **exprs)
{
	ListCell *cell;

	foreach (cell, join_columns(join))
	{
		JoinedColumn *column = palloc(sizeof(JoinedColumn));
		int i = foreach_current_index(cell);

		*column = (JoinedColumn){lfirst_node(Var, cell), exprs[i], join->readers[i]};
		builder->joined = lappend(builder->joined, column);
	}
}

bool
join_describe(HashJoinStep *join, QueryBuilder *builder, bool reusable)
{
	List *probe_keys = join_exprs(join, JOIN_PROBE_KEYS);
	const cl_expr **keys = palloc(list_length(probe_keys) * sizeof(void *));
	const cl_expr **columns = palloc(list_length(join_columns(join)) * sizeof(void *));
	cl_query *query = builder->query;
	cl_probe_query probe = {query, keys, reusable ? NULL : builder->source->source};
	ListCell *cell;

	builder->num_nodes = 0; /* The planner tried each join on its own. */
	foreach (cell, probe_keys)
		keys[foreach_current_index(cell)] = accepted(builder_expr(builder, lfirst(cell)));
	if (*join->build == NULL && !fill(join, &probe))
		return false;
	lake_check(cl_query_join(query, *join->build, keys, join->max_listed_keys, columns));
	add_columns(join, builder, columns);
	foreach (cell, join_exprs(join, JOIN_CONDITIONS))
		lake_check(cl_query_join_condition(query, accepted(builder_expr(builder, lfirst(cell)))));
	foreach (cell, join_exprs(join, JOIN_FILTERS))
		lake_check(cl_query_join_filter(query, accepted(builder_expr(builder, lfirst(cell)))));
	return true;
}

static void
explain_counters(const HashJoinStep *join, ExplainState *es)
{
	cl_join_counters total = join->counters;

	if (*join->build != NULL)
		cl_build_count(*join->build, &total);
	explain_counter_group(
	    "Runtime Filter",
	    (NamedCounter[]){{"Keys", total.listed_keys}, {"Ranges", total.key_ranges}, {NULL}}, es);
	explain_counter_group("Build",
	                      (NamedCounter[]){{"Rows", total.build_rows},
	                                       {"Bytes", total.memory_bytes},
	                                       {"Spilled", total.spilled_bytes},
	                                       {"Buckets", total.bucket_rounds},
	                                       {NULL}},
	                      es);
	explain_counter_group("Probe",
	                      (NamedCounter[]){{"Rows", total.rows_in},
	                                       {"Returned", total.rows_out},
	                                       {"Slices", total.shared_tasks},
	                                       {NULL}},
	                      es);
}

void
joins_explain(List *joins, LakeScanState *node, List *ancestors, ExplainState *es)
{
	static const char *const kinds[] = {"Inner", "Left", "Semi",       "Anti",
	                                    "Right", "Full", "Right Semi", "Right Anti"};
	int indent = es->format == EXPLAIN_FORMAT_TEXT ? 1 : 0;
	ListCell *cell;

	if (joins == NIL)
		return;
	ExplainOpenGroup("Joins", "Joins", false, es);
	foreach (cell, joins)
	{
		const HashJoinStep *join = lfirst(cell);

		ExplainOpenGroup("Join", NULL, true, es);
		ExplainPropertyText("Pushed Join", kinds[join->kind], es);
		es->indent += indent;
		lake_node_explain_clauses(node, "Hash Cond", join_exprs(join, JOIN_KEY_CLAUSES), ancestors,
		                          es);
		lake_node_explain_clauses(node, "Join Filter", join_exprs(join, JOIN_CONDITIONS), ancestors,
		                          es);
		lake_node_explain_clauses(node, "Result Filter", join_exprs(join, JOIN_FILTERS), ancestors,
		                          es);
		if (es->analyze)
			explain_counters(join, es);
		es->indent -= indent;
		ExplainCloseGroup("Join", NULL, true, es);
	}
	ExplainCloseGroup("Joins", "Joins", false, es);
}
