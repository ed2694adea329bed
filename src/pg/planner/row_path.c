/* Plans the scan of a lake table's rows. */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "pg/lake.h"
#include "pg/planner/paths.h"
#include "pg/pushdown/used_fields.h"
#include "pg/scan/row_node.h"

/* Finding the snapshot's files and starting the core, in the planner's units. */
#define STARTUP_COST 5.0

/* What the core spends on an operator, as a share of what PostgreSQL does. */
#define CORE_COST_FACTOR 0.05

void
split_filter(QueryBuilder *builder, List *restrictions, List **pushed, List **residual)
{
	Index least_residual_level = PG_UINT32_MAX;
	ListCell *cell;

	*pushed = *residual = NIL;
	foreach (cell, restrictions)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);
		const cl_expr *expr =
		    lake_enable_pushdown ? builder_condition(builder, (Node *) info->clause) : NULL;

		/* The core's share runs first. It must not fail on, or reveal, a row that the rest drops.
		 */
		bool overtakes = *residual != NIL && expr != NULL &&
		                 (cl_expr_fallible(expr) ||
		                  (info->security_level > least_residual_level && !info->leakproof));

		if (expr != NULL && !overtakes)
			*pushed = lappend(*pushed, info->clause);
		else
		{
			*residual = lappend(*residual, info->clause);
			least_residual_level = Min(least_residual_level, info->security_level);
		}
	}
}

static List *
used_attnums(const Path *path, List *residual)
{
	const RelOptInfo *rel = path->parent;
	Bitmapset *attnums = NULL;
	List *result = NIL;

	pull_varattnos((Node *) list_make3(path->pathtarget->exprs, rel->reltarget->exprs, residual),
	               rel->relid, &attnums);
	for (int member = -1; (member = bms_next_member(attnums, member)) >= 0;)
		result = lappend_int(result, member + FirstLowInvalidHeapAttributeNumber);
	return result;
}

static Plan *
plan_row_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
              List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *restrictions = NIL;
	ListCell *cell;

	/* A gating node above the scan has the clauses without columns. */
	foreach (cell, clauses)
	{
		if (!lfirst_node(RestrictInfo, cell)->pseudoconstant)
			restrictions = lappend(restrictions, lfirst(cell));
	}
	split_filter(builder_for_planning(root, rel), restrictions, &plan->custom_exprs,
	             &plan->scan.plan.qual);
	plan->scan.plan.targetlist = tlist;
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->custom_private =
	    list_make2(used_attnums(&path->path, plan->scan.plan.qual), find_used_fields(root, rel));
	plan->methods = &row_scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods row_path_methods = {.CustomName = "CarbonlakeScan",
                                                   .PlanCustomPath = plan_row_scan};

void
add_row_scan_path(PlannerInfo *root, RelOptInfo *rel)
{
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;
	double filter_factor = lake_enable_pushdown ? CORE_COST_FACTOR : 1;
	Cost per_stored_row = filter_factor * (cpu_operator_cost + rel->baserestrictcost.per_tuple);

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->rows = path->param_info != NULL ? path->param_info->ppi_rows : rel->rows;
	path->startup_cost =
	    STARTUP_COST + rel->baserestrictcost.startup + rel->reltarget->cost.startup;
	path->total_cost = path->startup_cost + rel->tuples * per_stored_row +
	                   path->rows * (cpu_tuple_cost + rel->reltarget->cost.per_tuple);
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->methods = &row_path_methods;
	add_path(rel, path);
}

bool
has_row_scan_path(const RelOptInfo *rel)
{
	const Path *path = rel->cheapest_total_path;

	if (path != NULL && IsA(path, ProjectionPath))
		path = ((const ProjectionPath *) path)->subpath;
	return path != NULL && IsA(path, CustomPath) &&
	       ((const CustomPath *) path)->methods == &row_path_methods;
}
