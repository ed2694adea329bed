/* Offers the core's hash joins to the planner. */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"

#include "pg/planner/join_clauses.h"
#include "pg/planner/parent.h"
#include "pg/planner/paths.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"

#define UNEXPECTED_LOOPS 10

/* The arguments of the planner's hook. */
typedef struct PlannerJoin
{
	PlannerInfo *root;
	RelOptInfo *rel;
	RelOptInfo *outer;
	RelOptInfo *inner;
	JoinType type;
	JoinPathExtraData *extra;
} PlannerJoin;

static bool
has_pipeline(PlannerInfo *root, RelOptInfo *rel)
{
	const RelPipelines *known = rel_pipelines(root, rel);

	return known->whole != NULL || known->partial != NULL;
}

/* A heap row that changes meanwhile is joined again on its own. A lake table's writers queue. */
static bool
may_recheck_rows(PlannerInfo *root)
{
	const Query *query = root->parse;

	if (query->rowMarks != NIL)
		return true;
	if (query->resultRelation == 0 || query->commandType == CMD_INSERT)
		return false;
	return root->simple_rel_array[query->resultRelation] == NULL ||
	       !has_pipeline(root, root->simple_rel_array[query->resultRelation]);
}

static bool
has_only_columns(Node *tree)
{
	ListCell *cell;

	foreach (cell, pull_var_clause(tree, PVC_INCLUDE_PLACEHOLDERS))
	{
		const Var *var = lfirst(cell);

		/* EXPLAIN finds the fields of an anonymous record only through the ordinary joins. */
		if (!IsA(var, Var) || (var->vartype == RECORDOID && var->varattno != 0) ||
		    (var->varattno < SelfItemPointerAttributeNumber &&
		     var->varattno != TableOidAttributeNumber))
			return false;
	}
	return true;
}

/* Why no pipeline can run the join, or NULL. */
static const char *
find_obstacle(const PlannerJoin *join)
{
	List *exprs = list_make1(join->rel->reltarget->exprs);
	ListCell *cell;

	if (may_recheck_rows(join->root))
		return "the statement locks or changes rows that may have to be rechecked";
	if (join->outer->lateral_relids != NULL || join->inner->lateral_relids != NULL)
		return "it has a lateral reference";
	foreach (cell, join->extra->restrictlist)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);

		if (info->pseudoconstant)
			return "it has a condition without columns";
		if (contain_volatile_functions((Node *) info))
			return "it has a volatile condition";
		exprs = lappend(exprs, info->clause);
	}
	return has_only_columns((Node *) exprs) ? NULL
	                                        : "it needs a system column, or a subquery's value";
}

static HashPath *
make_hash_join(const PlannerJoin *join, const Pipeline *pipeline)
{
	const PipelineJoin *last = llast(pipeline->joins);
	Path *outer = join->outer->cheapest_total_path;
	Path *inner = join->inner->cheapest_total_path;
	JoinCostWorkspace workspace;
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, join->extra->restrictlist)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);

		if (list_member_ptr(last->key_clauses, info->clause))
			keys = lappend(keys, info);
	}
	initial_cost_hashjoin(join->root, &workspace, join->type, keys, outer, inner, join->extra,
	                      false);
	return create_hashjoin_path(join->root, join->rel, join->type, &workspace, join->extra, outer,
	                            inner, false, join->extra->restrictlist, NULL, keys);
}

static Path *
make_rows_path(const PlannerJoin *join, const Pipeline *pipeline)
{
	Path *fallback;
	Path *path;

	if (pipeline->leaves != NIL)
		return parent_rows_path(join->root, pipeline);
	fallback = pipeline->needs_fallback ? &make_hash_join(join, pipeline)->jpath.path : NULL;
	path = &make_pipeline_path(pipeline, NULL, fallback)->path;
	path->parent = join->rel;
	path->pathtarget = join->rel->reltarget;
	return path;
}

static void
offer_pipeline(const PlannerJoin *join, const Pipeline *pipeline)
{
	RelPipelines *known = rel_pipelines(join->root, join->rel);
	const Pipeline **best = pipeline->residual == NIL ? &known->whole : &known->partial;
	Cost total_cost = pipeline_total_cost(join->root, pipeline);

	if (*best != NULL && pipeline_total_cost(join->root, *best) <= total_cost)
		return;
	if (pipeline->leaves != NIL)
		((PipelineJoin *) llast(pipeline->joins))->ordinary = make_hash_join(join, pipeline);
	*best = pipeline;
	known->notes = NIL;
	if (known->path != NULL && known->path->total_cost <= total_cost)
		return;
	known->path = make_rows_path(join, pipeline);
	known->path->rows = join->rel->rows;
	known->path->startup_cost = pipeline->startup_cost;
	known->path->total_cost = total_cost;
}

/*
 * A nested loop starts a lake table's scan for each outer row, which is dear if they are more than
 * estimated. A pipeline finds the same rows by the same indexes, in one scan.
 */
static Cost
cost_with_risk(PlannerInfo *root, const Path *path)
{
	const Path *inner = IsA(path, NestPath) ? ((const JoinPath *) path)->innerjoinpath : NULL;

	if (inner == NULL || IsA(inner, MaterialPath) || !has_pipeline(root, inner->parent))
		return path->total_cost;
	return path->total_cost + UNEXPECTED_LOOPS * inner->total_cost;
}

/* add_path() takes costs within a percent for equal, and then prefers what parallel workers can
 * run. */
static void
add_best_path(PlannerInfo *root, RelOptInfo *rel)
{
	const Path *best = rel_pipelines(root, rel)->path;
	ListCell *cell;

	if (best == NULL)
		return;
	foreach (cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);
		bool starts_sooner = rel->consider_startup && path->startup_cost < best->startup_cost &&
		                     (root->query_pathkeys == NIL || path->pathkeys != NIL);

		if (is_pipeline_path(path) ||
		    (path->param_info == NULL && !starts_sooner &&
		     cost_with_risk(root, path) >= best->total_cost &&
		     (path->pathkeys == NIL || cost_with_risk(root, path) > path->total_cost)))
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
	}
	add_path(rel, copy_pipeline_path(best));
}

/* Whether a residual may run after a further join, on other rows than it would have. */
static bool
can_defer(const Pipeline *input, cl_join_kind kind)
{
	return input->residual == NIL ||
	       (kind < CL_JOIN_RIGHT && !contain_volatile_functions((Node *) input->residual) &&
	        has_only_columns((Node *) input->residual));
}

/* Returns why it cannot, or NULL. */
static const char *
try_probing(const PlannerJoin *join, RelOptInfo *probe, RelOptInfo *build, cl_join_kind kind)
{
	const RelPipelines *known = rel_pipelines(join->root, probe);
	const Pipeline *inputs[] = {known->whole, known->partial};
	JoinRequest request = {join->root, join->rel, build, kind,
	                       order_restrictions(join->root, join->extra->restrictlist)};
	bool offered = false;

	for (size_t i = 0; i < lengthof(inputs); i++)
	{
		const Pipeline *pipeline = NULL;

		if (inputs[i] != NULL && can_defer(inputs[i], kind))
			pipeline = extend_pipeline(&request, inputs[i]);
		if (pipeline != NULL)
			offer_pipeline(join, pipeline);
		offered |= pipeline != NULL;
	}
	return offered ? NULL : request.refusal;
}

/*
 * The kinds of join with the outer side probing, and with the inner one. The planner tries inner
 * and full joins both ways round by itself. False for its own variants of the others.
 */
static bool
find_kinds(JoinType type, cl_join_kind *kind, cl_join_kind *swapped)
{
	static const struct
	{
		JoinType type;
		cl_join_kind kind;
		cl_join_kind swapped;
	} kinds[] = {{JOIN_INNER, CL_JOIN_INNER, CL_JOIN_INNER},
	             {JOIN_FULL, CL_JOIN_FULL, CL_JOIN_FULL},
	             {JOIN_LEFT, CL_JOIN_LEFT, CL_JOIN_RIGHT},
	             {JOIN_SEMI, CL_JOIN_SEMI, CL_JOIN_RIGHT_SEMI},
	             {JOIN_ANTI, CL_JOIN_ANTI, CL_JOIN_RIGHT_ANTI}};

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		*kind = kinds[i].kind;
		*swapped = kinds[i].swapped;
		if (kinds[i].type == type)
			return true;
	}
	return false;
}

static void
find_pipelines(const PlannerJoin *join)
{
	PlannerInfo *root = join->root;
	const char *refusal;
	cl_join_kind kind;
	cl_join_kind swapped;
	bool outer_probes;
	bool inner_probes;

	if (!find_kinds(join->type, &kind, &swapped))
		return;
	outer_probes = has_pipeline(root, join->outer);
	inner_probes = swapped != kind && has_pipeline(root, join->inner);
	if (!outer_probes && !inner_probes)
		return;
	refusal = find_obstacle(join);
	if (refusal == NULL)
	{
		const char *first = outer_probes ? try_probing(join, join->outer, join->inner, kind) : NULL;
		const char *second =
		    inner_probes ? try_probing(join, join->inner, join->outer, swapped) : NULL;

		refusal = first != NULL ? first : second;
	}
	if (refusal != NULL && !has_pipeline(root, join->rel))
		pipeline_note(root, join->rel, "join", refusal);
}

void
add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
               JoinType type, JoinPathExtraData *extra)
{
	PlannerJoin join = {root, rel, outer, inner, type, extra};

	if (!enable_hashjoin || rel->reloptkind != RELOPT_JOINREL)
		return;
	find_pipelines(&join);
	add_best_path(root, rel);
}
