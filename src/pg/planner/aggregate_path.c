/* Plans GROUP BY and aggregates over a pipeline to run in the core. */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "pg/planner/paths.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"

/*
 * An ordinary plan suffers far more when rows are underestimated. So it has to be cheaper by a
 * margin, and for one table, whose rows it reads in just the same way, it never is. Otherwise the
 * core's path is given a cost that the planner does not take for a tie.
 */
#define MARGIN 1.25
#define MAX_COST_SHARE 0.9

static Path *
cheapest_path(const RelOptInfo *rel)
{
	Path *cheapest = linitial(rel->pathlist);
	ListCell *cell;

	foreach (cell, rel->pathlist)
	{
		if (((Path *) lfirst(cell))->total_cost < cheapest->total_cost)
			cheapest = lfirst(cell);
	}
	return cheapest;
}

/* Returns why the core cannot aggregate, or NULL. */
static const char *
offer_groups(PlannerInfo *root, const Pipeline *pipeline, const Grouping *grouping,
             RelOptInfo *output)
{
	Path *ordinary = cheapest_path(output);
	bool needs_fallback =
	    pipeline->needs_fallback || pipeline_may_fail_on(pipeline, (Node *) grouping->exprs);
	Cost startup_cost =
	    pipeline_aggregate_cost(root, pipeline, ordinary->rows, list_length(grouping->exprs));
	Cost total_cost = startup_cost + ordinary->rows * cpu_tuple_cost;
	Path *path;

	if (pipeline->joins != NIL && total_cost > ordinary->total_cost * MARGIN)
		return "PostgreSQL's own plan is estimated to be faster";
	total_cost = Min(total_cost, ordinary->total_cost * MAX_COST_SHARE);
	startup_cost = Min(startup_cost, total_cost);
	if (needs_fallback)
	{
		if (!pipeline_can_fall_back(root, pipeline) ||
		    !equal(ordinary->pathtarget->exprs, grouping->target->exprs))
			return "a subquery may supply a value that lake tables cannot hold";
		output->pathlist = list_delete_ptr(output->pathlist, ordinary); /* add_path() frees it. */
	}
	path = &make_pipeline_path(pipeline, grouping, needs_fallback ? ordinary : NULL)->path;
	path->parent = output;
	path->pathtarget = grouping->target;
	path->rows = ordinary->rows;
	path->startup_cost = startup_cost;
	path->total_cost = total_cost;
	add_path(output, path);
	return NULL;
}

void
add_aggregate_path(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                   RelOptInfo *output, List *having)
{
	const RelPipelines *known;
	const char *refusal;

	if ((input->reloptkind != RELOPT_BASEREL && input->reloptkind != RELOPT_JOINREL) ||
	    IS_DUMMY_REL(input) || output->pathlist == NIL)
		return;
	known = rel_pipelines(root, input);
	if (known->whole != NULL)
	{
		QueryBuilder *builder = pipeline_builder(root, known->whole, input->relids);
		Grouping grouping;

		refusal = plan_grouping(root, stage, output, having, builder, &grouping)
		              ? offer_groups(root, known->whole, &grouping, output)
		              : builder_take_refusal(builder);
	}
	else if (known->partial != NULL)
		refusal = "a condition has to run first";
	else
		refusal = IS_JOIN_REL(input) ? "a join has to run first" : NULL;
	if (refusal != NULL)
		pipeline_note(root, input, "aggregate", refusal);
}
