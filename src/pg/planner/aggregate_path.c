/* Plans GROUP BY and aggregates over one lake table to run in the core. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "pg/planner/paths.h"
#include "pg/pushdown/aggregates.h"
#include "pg/scan/nodes.h"

/* What aggregating in the core costs, as a share of only handing the rows to PostgreSQL. */
#define AGGREGATE_COST_FACTOR 0.02

/* Beyond this many groups, choosing the first ones early saves little. */
#define MAX_TOP_GROUPS 1000000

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

/* The keys and then the aggregates, or NIL if the grouping is not of the plain kind. */
static List *
collect_results(PlannerInfo *root, RelOptInfo *output, List *having)
{
	int flags = PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS;
	List *exprs = NIL;
	ListCell *cell;

	if (root->parse->groupingSets != NIL)
		return NIL;

	/* Not processed_groupClause, which lacks redundant keys that the target still uses. */
	foreach (cell, root->parse->groupClause)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *key = get_sortgroupclause_expr(clause, root->processed_tlist);

		/* A Param that is a key would not survive in custom_exprs. */
		if (strcmp(builtin_operator_name(clause->eqop), "=") != 0 || IsA(key, Param))
			return NIL;
		exprs = lappend(exprs, key);
	}
	foreach (cell, pull_var_clause((Node *) list_make2(output->reltarget->exprs, having), flags))
	{
		if (IsA(lfirst(cell), Aggref))
			exprs = list_append_unique(exprs, lfirst(cell));
		else if (!IsA(lfirst(cell), Var))
			return NIL;
	}
	return exprs;
}

/* A LIMIT or OFFSET. False if its value is not known now. */
static bool
read_count(const Node *clause, int64 *count)
{
	const Const *constant = (const Const *) clause;

	if (!IsA(clause, Const) || constant->constisnull)
		return false;
	*count = DatumGetInt64(constant->constvalue);
	return *count >= 0 && *count <= MAX_TOP_GROUPS;
}

/*
 * The core keeps every group that ties with the last one, so any leading sort keys will do. The
 * plan's own Sort and Limit stay.
 */
static List *
plan_top(PlannerInfo *root, List *exprs, const ResultColumn *columns)
{
	const Query *query = root->parse;
	int64 limit;
	int64 offset = 0;
	List *top;
	ListCell *cell;

	if (query->limitCount == NULL || query->distinctClause != NIL || query->hasWindowFuncs ||
	    query->hasTargetSRFs || !read_count(query->limitCount, &limit) ||
	    (query->limitOffset != NULL && !read_count(query->limitOffset, &offset)))
		return NIL;
	top = list_make1_int((int) (limit + offset));
	foreach (cell, query->sortClause)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *expr = get_sortgroupclause_expr(clause, root->processed_tlist);
		const char *direction = builtin_operator_name(clause->sortop);
		bool descending = strcmp(direction, ">") == 0;
		int index = 0;

		while (index < list_length(exprs) && !equal(expr, list_nth(exprs, index)))
			index++;
		if (index == list_length(exprs) || !columns[index].sortable ||
		    (!descending && strcmp(direction, "<") != 0))
			break;
		top = list_concat(top, list_make3_int(index, descending, clause->nulls_first));
	}
	return list_length(top) > 1 ? top : NIL;
}

void
add_aggregate_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, List *having)
{
	static const CustomPathMethods methods = {.CustomName = "CarbonlakeAggregate",
	                                          .PlanCustomPath = plan_aggregate_scan};
	List *exprs = collect_results(root, output, having);
	int num_keys = list_length(root->parse->groupClause);
	QueryBuilder *builder;
	const ResultColumn *columns;
	CustomPath *custom;
	List *filter;
	List *residual;

	if (exprs == NIL || output->pathlist == NIL)
		return;
	builder = builder_for_planning(root, input);
	split_filter(builder, order_restrictions(root, input->baserestrictinfo), &filter, &residual);
	columns = residual == NIL ? builder_aggregation(builder, exprs, num_keys) : NULL;
	if (columns == NULL)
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
	    list_make4(exprs, filter, having,
	               list_make3(list_make1_oid(planner_rt_fetch(input->relid, root)->relid),
	                          list_make2_int(num_keys, list_length(exprs)),
	                          having == NIL ? plan_top(root, exprs, columns) : NIL));
	add_path(output, &custom->path);
}
