/* Plans GROUP BY and aggregates over a pipeline to run in the core. */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "pg/planner/parent_groups.h"
#include "pg/planner/paths.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"

/*
 * For one table, whose rows it reads in just the same way, an ordinary plan is never cheaper. So
 * unless it is too slow, the core's path is given a cost that the planner does not take for a tie.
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

static bool
is_too_slow(const Pipeline *pipeline, Cost total_cost, const Path *ordinary)
{
	return pipeline->joins != NIL && total_cost > ordinary->total_cost * COST_MARGIN;
}

static void
add_preferred_path(RelOptInfo *output, Path *path, const Path *ordinary)
{
	path->rows = ordinary->rows;
	path->total_cost = Min(path->total_cost, ordinary->total_cost * MAX_COST_SHARE);
	path->startup_cost = Min(path->startup_cost, path->total_cost);
	add_path(output, path);
}

/* Each of these two returns why the core cannot aggregate, or NULL. */
static const char *
offer_groups(PlannerInfo *root, const Pipeline *pipeline, const GroupingRequest *request,
             RelOptInfo *output)
{
	QueryBuilder *builder = pipeline_builder(root, pipeline, pipeline->rel->relids);
	Path *ordinary = cheapest_path(output);
	bool needs_fallback;
	Grouping grouping;
	Cost startup_cost;
	Cost total_cost;
	Path *path;

	if (!plan_grouping(root, request, builder, &grouping))
		return builder_take_refusal(builder);
	startup_cost =
	    pipeline_aggregate_cost(root, pipeline, ordinary->rows, list_length(grouping.exprs));
	total_cost = startup_cost + ordinary->rows * cpu_tuple_cost;
	if (is_too_slow(pipeline, total_cost, ordinary))
		return REFUSAL_TOO_SLOW;
	needs_fallback =
	    pipeline->needs_fallback || pipeline_may_fail_on(pipeline, (Node *) grouping.exprs);
	if (needs_fallback)
	{
		if (!rels_can_run_again(root, pipeline->hosted) ||
		    !equal(ordinary->pathtarget->exprs, request->target->exprs))
			return "a subquery may supply a value that lake tables cannot hold";
		output->pathlist = list_delete_ptr(output->pathlist, ordinary); /* add_path() frees it. */
	}
	path = &make_pipeline_path(pipeline, &grouping, needs_fallback ? ordinary : NULL)->path;
	path->parent = output;
	path->pathtarget = request->target;
	path->startup_cost = startup_cost;
	path->total_cost = total_cost;
	add_preferred_path(output, path, ordinary);
	return NULL;
}

static const char *
offer_parent_groups(PlannerInfo *root, const Pipeline *parent, const GroupingRequest *request,
                    RelOptInfo *output)
{
	const Path *ordinary = cheapest_path(output);
	const char *refusal;
	Cost cost =
	    pipeline_aggregate_cost(root, parent, ordinary->rows, list_length(request->target->exprs));
	Path *path;

	if (is_too_slow(parent, cost, ordinary))
		return REFUSAL_TOO_SLOW;
	path = parent_groups_path(root, parent, request, output, ordinary, &refusal);
	if (path == NULL)
		return refusal;
	add_preferred_path(output, path, ordinary);
	return NULL;
}

/* Not the processed clauses, which lack redundant keys that the target still uses. */
static GroupingRequest
make_request(const PlannerInfo *root, UpperRelationKind stage, const RelOptInfo *output,
             List *having)
{
	const Query *query = root->parse;

	if (stage == UPPERREL_DISTINCT)
		return (GroupingRequest){.tlist = root->processed_tlist,
		                         .clauses = query->distinctClause,
		                         .target = root->upper_targets[UPPERREL_DISTINCT],
		                         .is_last = true};
	return (GroupingRequest){.tlist = root->processed_tlist,
	                         .clauses = query->groupClause,
	                         .sets = query->groupingSets,
	                         .target = output->reltarget,
	                         .having = having,
	                         .is_last = query->distinctClause == NIL};
}

void
add_aggregate_path(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                   RelOptInfo *output, List *having)
{
	const GroupingRequest request = make_request(root, stage, output, having);
	const RelPipelines *known;
	const char *refusal;

	if ((input->reloptkind != RELOPT_BASEREL && input->reloptkind != RELOPT_JOINREL) ||
	    IS_DUMMY_REL(input) || output->pathlist == NIL)
		return;
	known = rel_pipelines(root, input);
	if (known->whole == NULL)
		refusal = known->partial == NULL && IS_JOIN_REL(input) ? "a join has to run first"
		                                                       : "a condition has to run first";
	else if (stage == UPPERREL_DISTINCT && root->parse->hasTargetSRFs)
		refusal = "DISTINCT follows a set-returning function";
	else if (known->whole->leaves != NIL)
		refusal = offer_parent_groups(root, known->whole, &request, output);
	else
		refusal = offer_groups(root, known->whole, &request, output);
	if (refusal != NULL)
		pipeline_note(root, input, "aggregate", refusal);
}
