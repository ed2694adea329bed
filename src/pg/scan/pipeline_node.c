#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/planner/pipeline.h"
#include "pg/scan/correlation.h"
#include "pg/scan/groups.h"
#include "pg/scan/join.h"
#include "pg/scan/join_rows.h"
#include "pg/scan/pipeline_node.h"

typedef enum RunState
{
	RUN_NOT_STARTED,
	RUN_IN_CORE,
	RUN_FALLEN_BACK,
	RUN_FINISHED
} RunState;

typedef struct PipelineState
{
	LakeScanState lake;
	List *returned;
	List *outputs;
	List *joins;
	Groups *groups; /* NULL unless the node aggregates. */
	JoinRows *rows; /* Otherwise, for one run. */
	List *parts;
	PlanState *fallback;
	Correlation *correlation;
	RunState run;
	bool was_rescanned; /* Then it is likely to be again, so the build sides are worth keeping. */
} PipelineState;

static List *
private_item(const PipelineState *state, int index)
{
	return list_nth(((CustomScan *) state->lake.base.ss.ps.plan)->custom_private, index);
}

/* The planner's last step turned parts of custom_exprs into references to custom_scan_tlist. */
static Node *
resolve_references(Node *node, void *scan_tlist)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == INDEX_VAR)
		return (Node *) list_nth_node(TargetEntry, scan_tlist, ((Var *) node)->varattno - 1)->expr;
	return expression_tree_mutator(node, resolve_references, scan_tlist);
}

static bool
is_part(const Plan *plan)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == &part_scan_methods;
}

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	PipelineState *state = (PipelineState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Oid relid = linitial_oid(private_item(state, PIPELINE_RELID));
	List *exprs = (List *) resolve_references((Node *) plan->custom_exprs, plan->custom_scan_tlist);
	List *join_exprs = list_nth(exprs, PIPELINE_JOIN_EXPRS);
	ListCell *cell;

	state->returned = list_truncate(get_tlist_exprs(plan->custom_scan_tlist, true),
	                                linitial_int(private_item(state, PIPELINE_WIDTH)));
	state->outputs = list_nth(exprs, PIPELINE_OUTPUTS);
	if (plan->methods == &aggregate_scan_methods || plan->methods == &part_scan_methods)
		state->groups = groups_create(state->returned, private_item(state, PIPELINE_GROUPING));

	/* The table is in the range table, and so locked. */
	lake_node_begin(&state->lake, table_open(relid, NoLock), list_nth(exprs, PIPELINE_FILTER),
	                eflags);
	if (private_item(state, PIPELINE_RUNS) != NIL)
		state->correlation = correlation_create(state->lake.filter,
		                                        linitial_int(private_item(state, PIPELINE_RUNS)));
	foreach (cell, plan->custom_plans)
	{
		int i = foreach_current_index(cell);
		PlanState *child = ExecInitNode(lfirst(cell), estate, eflags & ~EXEC_FLAG_REWIND);

		if (i == list_length(join_exprs) && !is_part(child->plan))
		{
			state->fallback = child; /* EXPLAIN sees it only once it is used. */
			break;
		}
		node->custom_ps = lappend(node->custom_ps, child);
		if (is_part(child->plan))
			state->parts = lappend(state->parts, child);
		else
			state->joins =
			    lappend(state->joins, join_create(list_nth(private_item(state, PIPELINE_JOINS), i),
			                                      list_nth(join_exprs, i), &node->ss.ps, child));
	}
}

static List *
all_children(const PipelineState *state)
{
	List *children = list_copy(state->lake.base.custom_ps);

	return state->fallback != NULL ? list_append_unique_ptr(children, state->fallback) : children;
}

static void
release_joins(PipelineState *state)
{
	ListCell *cell;

	foreach (cell, state->joins)
		join_release(lfirst(cell));
}

static void
end_scan(CustomScanState *node)
{
	PipelineState *state = (PipelineState *) node;
	ListCell *cell;

	lake_node_end_run(node);
	release_joins(state);
	foreach (cell, all_children(state))
		ExecEndNode(lfirst(cell));
	table_close(state->lake.relation, NoLock);
}

/* Tells the joins of new parameters, and returns whether groups of all the table are outdated. */
static bool
change_params(PipelineState *state, Bitmapset *changed)
{
	const Correlation *correlation = state->correlation;
	bool outdated = correlation == NULL || uses_params((Node *) correlation->keys, changed) ||
	                uses_params((Node *) correlation->other_filter, changed) ||
	                uses_params((Node *) state->returned, changed);
	ListCell *cell;

	foreach (cell, state->joins)
	{
		outdated |= join_rescan(lfirst(cell), changed);
		outdated |= uses_params((Node *) join_computed_exprs(lfirst(cell)), changed);
	}
	return outdated;
}

static bool
is_grouped(const PipelineState *state)
{
	return state->correlation != NULL && state->correlation->grouped;
}

static void
restart_scan(CustomScanState *node)
{
	PipelineState *state = (PipelineState *) node;
	Bitmapset *changed = node->ss.ps.chgParam;
	ListCell *cell;

	foreach (cell, state->parts)
	{
		UpdateChangedParamSet(lfirst(cell), changed);
		ExecReScan(lfirst(cell));
	}
	if (!state->was_rescanned)
		release_joins(state);
	if (change_params(state, changed) && state->correlation != NULL)
	{
		state->correlation->grouped = false;
		state->correlation->runs = 0;
	}
	if (!is_grouped(state))
		lake_node_end_run(node);
	if (state->fallback != NULL && changed != NULL)
		UpdateChangedParamSet(state->fallback, changed);
	if (state->run == RUN_FALLEN_BACK && state->fallback->chgParam == NULL)
		ExecReScan(state->fallback);
	state->was_rescanned |= state->run != RUN_NOT_STARTED;
	state->run = RUN_NOT_STARTED;
}

/* In the run's memory context. False if a build side has a value that the core cannot hold. */
static bool
describe_input(PipelineState *state)
{
	LakeScanState *lake = &state->lake;
	ListCell *cell;

	state->run = RUN_IN_CORE;
	lake_node_describe(lake, NIL);
	lake->builder->guarded = true;
	foreach (cell, state->joins)
	{
		if (!join_describe(lfirst(cell), lake->builder, state->was_rescanned))
			return false;
	}

	/* The planner tried what follows on its own. */
	lake->builder->num_nodes = 0;
	if (state->groups != NULL)
		groups_describe_preaggregate(state->groups, lake->builder);
	return true;
}

QueryBuilder *
build_node_describe(PlanState *node, List **outputs)
{
	PipelineState *state = (PipelineState *) node;
	MemoryContext previous = MemoryContextSwitchTo(state->lake.run_context);
	bool described = describe_input(state);

	MemoryContextSwitchTo(previous);
	*outputs = state->outputs;
	return described ? state->lake.builder : NULL;
}

void
build_node_finish(PlanState *node)
{
	if (!((PipelineState *) node)->was_rescanned)
		release_joins((PipelineState *) node);
}

static void
keep_columns(PipelineState *state, List *exprs)
{
	QueryBuilder *builder = state->lake.builder;
	ListCell *cell;
	int output;

	foreach (cell, state->joins != NIL ? pull_vars((Node *) exprs) : NIL)
		lake_check(cl_query_keep(builder->query, builder_var(builder, lfirst(cell)), &output));
}

static int
describe_groups(PipelineState *state)
{
	keep_columns(state, state->returned);
	return groups_describe(state->groups, state->lake.builder);
}

static void
fall_back(PipelineState *state)
{
	CustomScanState *node = &state->lake.base;
	MemoryContext previous = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

	if (state->fallback == NULL)
		elog(ERROR, "the core cannot hold a value of a join's build side");
	node->custom_ps = all_children(state);
	MemoryContextSwitchTo(previous);
	lake_node_end_run(node);
	release_joins(state);
	state->run = RUN_FALLEN_BACK;
}

static void
start_run(PipelineState *state)
{
	LakeScanState *lake = &state->lake;
	MemoryContext previous = MemoryContextSwitchTo(lake->run_context);

	if (!describe_input(state))
	{
		MemoryContextSwitchTo(previous);
		fall_back(state);
		return;
	}
	if (state->groups != NULL)
		lake_node_start(lake, describe_groups(state));
	else
	{
		state->rows = join_rows_describe(lake->builder, state->outputs);
		lake_node_start(lake, join_rows_num_outputs(state->rows));
	}
	ExecStoreAllNullTuple(lake->base.ss.ss_ScanTupleSlot);
	MemoryContextSwitchTo(previous);
}

/* In the run's memory context. Describes the query without its equalities with parameters. */
static bool
describe_uncorrelated(PipelineState *state)
{
	List *filter = state->lake.filter;
	bool described;

	lake_node_end_run(&state->lake.base);
	state->lake.filter = state->correlation->other_filter;
	described = describe_input(state);
	state->lake.filter = filter;
	return described;
}

/* In the run's memory context. */
static bool
find_empty_result(PipelineState *state)
{
	LakeScanState *lake = &state->lake;
	TupleTableSlot *slot = lake->base.ss.ss_ScanTupleSlot;
	const cl_expr *never;

	if (!describe_uncorrelated(state))
		return false;
	never = builder_small_constant(lake->builder, (cl_type){.id = CL_BOOL}, 0, false);
	lake_check(cl_query_filter(lake->builder->query, never));
	lake_node_start(lake, describe_groups(state));
	ExecStoreAllNullTuple(slot);
	if (!cursor_next(lake->cursor))
		return false;
	groups_store(state->groups, lake->cursor, slot);
	MemoryContextSwitchTo(lake->base.ss.ps.state->es_query_cxt);
	state->correlation->empty_result = ExecCopySlotMinimalTuple(slot);
	MemoryContextSwitchTo(lake->run_context);
	return true;
}

static void
group_all_rows(PipelineState *state)
{
	LakeScanState *lake = &state->lake;
	Correlation *correlation = state->correlation;
	MemoryContext previous = MemoryContextSwitchTo(lake->run_context);

	if (find_empty_result(state) && describe_uncorrelated(state) &&
	    correlation_add_keys(correlation, lake->builder))
	{
		int bound = describe_groups(state) + list_length(correlation->keys);
		int num_outputs;

		keep_columns(state, correlation->keys);
		num_outputs = cl_query_num_group_outputs(lake->builder->query);
		lake_node_start(lake, bound);
		correlation_group(correlation, lake->builder, num_outputs);
	}
	MemoryContextSwitchTo(previous);
	correlation->abandoned = !correlation->grouped;
	if (correlation->abandoned)
		lake_node_end_run(&lake->base);
	state->run = RUN_NOT_STARTED;
}

static TupleTableSlot *
look_up_group(PipelineState *state)
{
	CustomScanState *node = &state->lake.base;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	ExprContext *context = node->ss.ps.ps_ExprContext;
	MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

	ResetExprContext(context);
	if (correlation_seek(state->correlation, state->lake.builder) &&
	    cursor_next(state->lake.cursor))
		groups_store(state->groups, state->lake.cursor, ExecStoreAllNullTuple(slot));
	else
		ExecForceStoreMinimalTuple(state->correlation->empty_result, slot, false);
	MemoryContextSwitchTo(previous);
	state->run = RUN_FINISHED;
	context->ecxt_scantuple = slot;
	return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
}

/* Gives the core's memory back for whatever runs next. */
static void
finish_run(PipelineState *state)
{
	lake_node_end_run(&state->lake.base);
	if (!state->was_rescanned)
		release_joins(state);
	state->run = RUN_FINISHED;
}

/* One at a time, so that only one has its files open and its build sides in memory. */
static void
absorb_parts(PipelineState *state)
{
	ListCell *cell;

	foreach (cell, state->parts)
	{
		PipelineState *part = lfirst(cell);
		Instrumentation *instrument = part->lake.base.ss.ps.instrument;

		if (instrument != NULL)
			InstrStartNode(instrument);
		start_run(part);
		lake_check(cl_query_absorb(state->lake.builder->query, part->lake.builder->query));
		finish_run(part);
		if (instrument != NULL)
			InstrStopNode(instrument, 0);
	}
}

static TupleTableSlot *
next_from_core(PipelineState *state)
{
	CustomScanState *node = &state->lake.base;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	ExprContext *context = node->ss.ps.ps_ExprContext;

	context->ecxt_scantuple = slot;
	for (ExecClearTuple(slot); cursor_next(state->lake.cursor); ExecClearTuple(slot))
	{
		MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

		ResetExprContext(context);
		if (state->groups != NULL)
			groups_store(state->groups, state->lake.cursor, slot);
		else
			join_rows_store(state->rows, state->lake.cursor, slot);
		MemoryContextSwitchTo(previous);
		ExecStoreVirtualTuple(slot);
		if (ExecQual(node->ss.ps.qual, context))
			return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
	finish_run(state);
	return NULL;
}

/* Not through ExecScan(), which under EvalPlanQual would take this node for a join to recheck. */
static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	PipelineState *state = (PipelineState *) node;
	TupleTableSlot *slot;

	if (state->run == RUN_NOT_STARTED)
	{
		if (state->correlation != NULL && correlation_is_due(state->correlation))
			group_all_rows(state);
		if (is_grouped(state))
			return look_up_group(state);
		start_run(state);
		absorb_parts(state);
	}
	if (state->run != RUN_FALLEN_BACK)
		return state->run == RUN_IN_CORE ? next_from_core(state) : NULL;
	slot = ExecProcNode(state->fallback);
	return TupIsNull(slot) ? NULL : ExecCopySlot(node->ss.ps.ps_ResultTupleSlot, slot);
}

/* The attributes of the node's own table that it reads. */
static Bitmapset *
table_attnums(const PipelineState *state)
{
	List *exprs = list_make3(state->groups != NULL ? state->returned : NIL, state->outputs,
	                         state->lake.filter);
	List *joined = NIL;
	List *own = NIL;
	ListCell *cell;

	foreach (cell, state->joins)
	{
		exprs = lappend(exprs, join_computed_exprs(lfirst(cell)));
		joined = list_concat(joined, join_columns(lfirst(cell)));
	}
	foreach (cell, pull_vars((Node *) exprs))
	{
		if (find_var(joined, lfirst(cell)) < 0)
			own = lappend(own, lfirst(cell));
	}
	return referenced_attnums((Node *) own);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	PipelineState *state = (PipelineState *) node;
	LakeScanState *lake = &state->lake;

	ExplainPropertyText("Relation Name", RelationGetRelationName(lake->relation), es);
	if (state->groups != NULL)
		groups_explain(state->groups, lake_node_deparse(lake, state->returned, ancestors, es), es);
	joins_explain(state->joins, lake, ancestors, es);
	if (state->fallback != NULL && list_member_ptr(node->custom_ps, state->fallback))
		ExplainPropertyText("Fell Back", "a build side has a value that lake tables cannot hold",
		                    es);
	if (state->correlation != NULL && state->correlation->lookups > 0)
		ExplainPropertyUInteger("Loops From Kept Groups", NULL, state->correlation->lookups, es);
	lake_node_explain_notes(private_item(state, PIPELINE_NOTES), es);
	lake_node_explain(lake, table_attnums(state), ancestors, es);
}

static Node *
create_state(CustomScan *plan)
{
	CustomExecMethods *methods = palloc(sizeof(CustomExecMethods));

	*methods = (CustomExecMethods){.CustomName = plan->methods->CustomName,
	                               .BeginCustomScan = begin_scan,
	                               .ExecCustomScan = exec_scan,
	                               .EndCustomScan = end_scan,
	                               .ReScanCustomScan = restart_scan,
	                               .ExplainCustomScan = explain_scan};
	return lake_node_create(sizeof(PipelineState), methods);
}

const CustomScanMethods aggregate_scan_methods = {.CustomName = "CarbonlakeAggregate",
                                                  .CreateCustomScanState = create_state};
const CustomScanMethods join_scan_methods = {.CustomName = "CarbonlakeJoin",
                                             .CreateCustomScanState = create_state};
const CustomScanMethods build_scan_methods = {.CustomName = "CarbonlakeBuild",
                                              .CreateCustomScanState = create_state};
const CustomScanMethods part_scan_methods = {.CustomName = "CarbonlakePart",
                                             .CreateCustomScanState = create_state};
