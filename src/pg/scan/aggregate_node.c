/* The executor node that returns the groups of a lake table, aggregated by the core. */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/rel.h"

#include "pg/scan/groups.h"
#include "pg/scan/aggregate_node.h"

typedef struct AggregateScanState
{
	LakeScanState lake;
	List *exprs; /* What the node returns. */
	Groups *groups;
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
	List *width = list_nth(plan->custom_private, AGGREGATE_SCAN_WIDTH);
	Node *filter = resolve_references(linitial(plan->custom_exprs), plan->custom_scan_tlist);

	state->exprs =
	    list_truncate(get_tlist_exprs(plan->custom_scan_tlist, true), linitial_int(width));
	state->groups =
	    groups_create(state->exprs, list_nth(plan->custom_private, AGGREGATE_SCAN_GROUPING));

	/* The table is in the range table, and so locked. */
	lake_node_begin(&state->lake, table_open(relid, NoLock), (List *) filter, eflags);
}

static void
end_scan(CustomScanState *node)
{
	lake_node_end_run(node);
	table_close(((LakeScanState *) node)->relation, NoLock);
}

static void
start_run(AggregateScanState *state)
{
	LakeScanState *lake = &state->lake;
	MemoryContext previous = MemoryContextSwitchTo(lake->run_context);

	lake_node_describe(lake, NIL);
	lake_node_start(lake, groups_describe(state->groups, lake->builder));
	ExecStoreAllNullTuple(lake->base.ss.ss_ScanTupleSlot);
	MemoryContextSwitchTo(previous);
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
		groups_store(state->groups, state->lake.cursor, slot);
		MemoryContextSwitchTo(previous);
		ExecStoreVirtualTuple(slot);
		if (ExecQual(node->ss.ps.qual, context))
			return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
	return NULL;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	AggregateScanState *state = (AggregateScanState *) node;
	LakeScanState *lake = &state->lake;
	List *texts = lake_node_deparse(lake, state->exprs, ancestors, es);

	ExplainPropertyText("Relation Name", RelationGetRelationName(lake->relation), es);
	groups_explain(state->groups, texts, es);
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
