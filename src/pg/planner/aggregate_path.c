/* Plans GROUP BY and aggregates over one lake table to run in the core. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "pg/planner/grouping.h"
#include "pg/planner/paths.h"
#include "pg/scan/aggregate_node.h"

/* What aggregating in the core costs, as a share of only handing the rows to PostgreSQL. */
#define AGGREGATE_COST_FACTOR 0.02

enum PathPrivate
{
	PATH_EXPRS,
	PATH_FILTER,
	PATH_HAVING,
	PATH_PLAN_PRIVATE
};

static bool
collect_params(Node *node, void *params)
{
	if (node != NULL && IsA(node, Param))
		*(List **) params = lappend(*(List **) params, node);
	return expression_tree_walker(node, collect_params, params);
}

static Plan *
plan_aggregate_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
                    List *clauses, List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *exprs = list_nth(path->custom_private, PATH_EXPRS);
	List *filter = list_nth(path->custom_private, PATH_FILTER);
	List *params = NIL;
	ListCell *cell;

	foreach (cell, exprs)
		plan->custom_scan_tlist =
		    lappend(plan->custom_scan_tlist,
		            makeTargetEntry(copyObject(lfirst(cell)),
		                            (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	plan->custom_scan_tlist =
	    add_to_flat_tlist(plan->custom_scan_tlist, pull_var_clause((Node *) filter, 0));

	/* The planner looks for the parameters that force a rescan in custom_exprs alone. */
	collect_params((Node *) exprs, &params);
	plan->custom_exprs = list_make2(filter, params);
	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.qual = list_nth(path->custom_private, PATH_HAVING);
	plan->flags = path->flags;
	plan->custom_private = list_nth(path->custom_private, PATH_PLAN_PRIVATE);
	plan->methods = &aggregate_scan_methods;
	return &plan->scan.plan;
}

/* PostgreSQL's order: clauses without columns, then by security level, and then cheapest first. */
static bool
runs_before(PlannerInfo *root, RestrictInfo *a, RestrictInfo *b)
{
	RestrictInfo *infos[] = {a, b};
	QualCost costs[2];
	Index levels[2];

	if (a->pseudoconstant != b->pseudoconstant)
		return a->pseudoconstant;
	for (int i = 0; i < 2; i++)
	{
		cost_qual_eval_node(&costs[i], (Node *) infos[i], root);
		levels[i] = infos[i]->leakproof && costs[i].per_tuple < 10 * cpu_operator_cost
		                ? 0
		                : infos[i]->security_level;
	}
	return levels[0] != levels[1] ? levels[0] < levels[1] : costs[0].per_tuple < costs[1].per_tuple;
}

static List *
order_restrictions(PlannerInfo *root, List *restrictions)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		int position = list_length(ordered);

		while (position > 0 && runs_before(root, lfirst(cell), list_nth(ordered, position - 1)))
			position--;
		ordered = list_insert_nth(ordered, position, lfirst(cell));
	}
	return ordered;
}

void
add_aggregate_path(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                   RelOptInfo *output, List *having)
{
	static const CustomPathMethods methods = {.CustomName = "CarbonlakeAggregate",
	                                          .PlanCustomPath = plan_aggregate_scan};
	QueryBuilder *builder;
	Grouping grouping;
	CustomPath *custom;
	List *filter;
	List *residual;

	if (input->reloptkind != RELOPT_BASEREL || !has_row_scan_path(input) || output->pathlist == NIL)
		return;
	builder = builder_for_planning(root, input);
	split_filter(builder, order_restrictions(root, input->baserestrictinfo), &filter, &residual);
	if (residual != NIL || !plan_grouping(root, stage, output, having, builder, &grouping))
		return;

	custom = makeNode(CustomPath);
	custom->path.pathtype = T_CustomScan;
	custom->path.parent = output;
	custom->path.pathtarget = output->reltarget;
	custom->path.rows = ((Path *) linitial(output->pathlist))->rows;
	custom->path.startup_cost = input->cheapest_total_path->total_cost * AGGREGATE_COST_FACTOR;
	custom->path.total_cost = custom->path.startup_cost + custom->path.rows * cpu_operator_cost;
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->methods = &methods;
	custom->custom_private =
	    list_make4(grouping.exprs, filter, having,
	               list_make3(list_make1_oid(planner_rt_fetch(input->relid, root)->relid),
	                          list_make1_int(list_length(grouping.exprs)), grouping.description));
	add_path(output, &custom->path);
}
