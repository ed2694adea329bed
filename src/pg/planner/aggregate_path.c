/* Plans GROUP BY and aggregates over a pipeline to run in the core. */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "pg/planner/paths.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"

/*
 * The most that aggregating one table costs, as a share of what PostgreSQL's best path does. That
 * reads the same rows, so only an error in the estimates could make it look cheaper.
 */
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
             RelOptInfo *output, List *having)
{
	Path *ordinary = cheapest_path(output);
	bool needs_fallback =
	    pipeline->needs_fallback || pipeline_may_fail_on(pipeline, (Node *) grouping->exprs);
	Cost startup_cost =
	    pipeline_aggregate_cost(pipeline, ordinary->rows, list_length(grouping->exprs));
	Cost total_cost = startup_cost + ordinary->rows * cpu_tuple_cost;
	Path *path;

	if (pipeline->joins == NIL)
	{
		total_cost = Min(total_cost, ordinary->total_cost * MAX_COST_SHARE);
		startup_cost = Min(startup_cost, total_cost);
	}
	if (total_cost > ordinary->total_cost)
		return "PostgreSQL's own plan is estimated to be faster";
	if (needs_fallback)
	{
		if (!pipeline_can_fall_back(root, pipeline) ||
		    !equal(ordinary->pathtarget->exprs, output->reltarget->exprs))
			return "a subquery may supply a value that lake tables cannot hold";
		output->pathlist = list_delete_ptr(output->pathlist, ordinary); /* add_path() frees it. */
	}
	path = &make_pipeline_path(pipeline, grouping, needs_fallback ? ordinary : NULL)->path;
	((CustomPath *) path)->custom_private = having;
	path->parent = output;
	path->pathtarget = output->reltarget;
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

	if (IS_UPPER_REL(input) || IS_OTHER_REL(input) || IS_DUMMY_REL(input) ||
	    output->pathlist == NIL)
		return;
	known = rel_pipelines(root, input);
	if (known->whole != NULL)
	{
		QueryBuilder *builder = pipeline_builder(root, known->whole, input->relids);
		Grouping grouping;

		refusal = plan_grouping(root, stage, output, having, builder, &grouping)
		              ? offer_groups(root, known->whole, &grouping, output, having)
		              : builder_take_refusal(builder);
	}
	else if (known->partial != NULL)
		refusal = "a condition has to run first";
	else
		refusal = IS_JOIN_REL(input) ? "a join has to run first" : NULL;
	if (refusal != NULL)
		pipeline_note(root, input, "aggregate", refusal);
}
