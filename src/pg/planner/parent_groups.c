#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "pg/planner/parent.h"
#include "pg/planner/parent_groups.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"
#include "pg/planner/split_grouping.h"

typedef struct ParentGroups
{
	PlannerInfo *root;
	const Pipeline *parent;
	RelOptInfo *output;
	const Path *ordinary;
	const char *refusal;
} ParentGroups;

static double
count_groups(const ParentGroups *groups, const GroupingRequest *request, double rows)
{
	return estimate_num_groups(
	    groups->root, get_sortgrouplist_exprs(request->clauses, request->tlist), rows, NULL, NULL);
}

static Path *
sort_by(const ParentGroups *groups, Path *input, List *pathkeys)
{
	return pathkeys == NIL
	           ? input
	           : &create_sort_path(groups->root, groups->output, input, pathkeys, -1)->path;
}

/* The core has taken the keys, so their types can be both hashed and sorted. */
static Path *
group_in_postgres(const ParentGroups *groups, const GroupingRequest *request, Path *input,
                  bool may_hash)
{
	PlannerInfo *root = groups->root;
	AggStrategy strategy = request->clauses == NIL      ? AGG_PLAIN
	                       : may_hash && enable_hashagg ? AGG_HASHED
	                                                    : AGG_SORTED;
	AggClauseCosts costs = {0};

	get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
	if (strategy == AGG_SORTED)
		input = sort_by(groups, input,
		                make_pathkeys_for_sortclauses(root, request->clauses, request->tlist));
	return &create_agg_path(root, groups->output, input, request->target, strategy, AGGSPLIT_SIMPLE,
	                        request->clauses, request->having, &costs,
	                        count_groups(groups, request, input->rows))
	            ->path;
}

/* Has PostgreSQL group the rows of some leaves, all together. */
static Path *
group_other_leaves(const ParentGroups *groups, const GroupingRequest *partial, List *rels)
{
	PlannerInfo *root = groups->root;
	Path *rows = parent_ordinary_path(root, groups->parent, rels);
	PathTarget *input = create_empty_pathtarget();
	List *others = NIL;
	ListCell *cell;

	foreach (cell, partial->tlist)
	{
		const TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (entry->ressortgroupref != 0)
			add_column_to_pathtarget(input, entry->expr, entry->ressortgroupref);
		else
			others = lappend(others, entry->expr);
	}
	add_new_columns_to_pathtarget(
	    input, pull_var_clause((Node *) others, PVC_RECURSE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS));
	rows = &create_projection_path(root, rows->parent, rows, set_pathtarget_cost_width(root, input))
	            ->path;
	return group_in_postgres(groups, partial, rows, true);
}

static Path *
refuse(ParentGroups *groups, const char *reason)
{
	groups->refusal = reason;
	return NULL;
}

/* NULL if the core cannot. Only a partial grouping can have a path to fall back on. */
static Path *
group_leaf(ParentGroups *groups, const GroupingRequest *request, const Pipeline *leaf, bool partial)
{
	PlannerInfo *root = groups->root;
	const Pipeline *branch = parent_branch(root, groups->parent, leaf);
	GroupingRequest own = *request;
	Path *fallback = NULL;
	QueryBuilder *builder;
	Grouping grouping;
	Path *path;

	if (branch == NULL)
		return refuse(groups, "a join has to run first");
	builder = pipeline_builder(root, branch, branch->rel->relids);
	own.tlist = parent_translate(root, leaf->table, request->tlist);
	own.target = parent_translate_target(root, leaf->table, request->target);
	own.having = parent_translate(root, leaf->table, request->having);
	if (!plan_grouping(root, &own, builder, &grouping))
		return refuse(groups, builder_take_refusal(builder));
	if (branch->needs_fallback || pipeline_may_fail_on(branch, (Node *) grouping.exprs))
	{
		if (!partial)
			return NULL;
		fallback = group_other_leaves(groups, request, list_make1(leaf->table));
	}
	path = &make_pipeline_path(branch, &grouping, fallback)->path;
	path->parent = leaf->table;
	path->pathtarget = own.target;
	path->rows = count_groups(groups, request, branch->rel->rows);
	path->startup_cost =
	    pipeline_aggregate_cost(root, branch, path->rows, list_length(grouping.exprs));
	path->total_cost = path->startup_cost + path->rows * cpu_tuple_cost;
	return path;
}

static bool
is_among(const List *exprs, const List *keys)
{
	const ListCell *cell;

	foreach (cell, keys)
	{
		const Node *key = lfirst(cell);

		if (list_member(exprs, IsA(key, RelabelType) ? (Node *) ((RelabelType *) key)->arg : key))
			return true;
	}
	return false;
}

/* Whether the keys include all that leads a row to this partition. */
static bool
has_groups_to_itself(PlannerInfo *root, const RelOptInfo *leaf, List *keys)
{
	for (const AppendRelInfo *link = root->append_rel_array[leaf->relid]; link != NULL;
	     link = root->append_rel_array[link->parent_relid])
	{
		const RelOptInfo *rel = root->simple_rel_array[link->parent_relid];

		if (rel->part_scheme == NULL)
			return false;
		for (int i = 0; i < rel->part_scheme->partnatts; i++)
		{
			if (!is_among(rel->partexprs[i], parent_translate(root, rel, keys)))
				return false;
		}
	}
	return true;
}

/* Where no group spans two leaves, the core does it all, with HAVING and top-N. Otherwise NULL. */
static Path *
group_in_one_step(ParentGroups *groups, const GroupingRequest *request)
{
	const Pipeline *parent = groups->parent;
	const bool is_single = list_length(parent->leaves) == 1;
	List *keys = get_sortgrouplist_exprs(request->clauses, request->tlist);
	List *paths = NIL;
	ListCell *cell;

	if (parent->other_leaves != NIL || (!is_single && request->sets != NIL))
		return NULL;
	foreach (cell, parent->leaves)
	{
		const Pipeline *leaf = lfirst(cell);
		Path *path = is_single || has_groups_to_itself(groups->root, leaf->table, keys)
		                 ? group_leaf(groups, request, leaf, false)
		                 : NULL;

		if (path == NULL)
			return NULL;
		paths = lappend(paths, path);
	}
	if (!is_single)
		return parent_append(groups->root, parent, paths, request->target);

	/* It may have a row to return for no input, so it must not be pruned. */
	((Path *) linitial(paths))->parent = groups->output;
	return linitial(paths);
}

/* How best to order and hash the sets is the planner's secret, so one of its paths is the model. */
static Path *
group_by_sets(ParentGroups *groups, const GroupingRequest *final, Path *input)
{
	const GroupingSetsPath *model = (const GroupingSetsPath *) groups->ordinary;
	GroupingSetsPath *sets;
	Cost own_cost;

	if (!IsA(model, GroupingSetsPath))
		return refuse(groups, "PostgreSQL has no plan for the grouping sets to follow");
	own_cost = (model->path.total_cost - model->subpath->total_cost) *
	           Min(input->rows / Max(model->subpath->rows, 1), 1);
	sets = memcpy(palloc(sizeof(GroupingSetsPath)), model, sizeof(GroupingSetsPath));
	sets->subpath = model->aggstrategy == AGG_HASHED
	                    ? input
	                    : sort_by(groups, input, groups->root->group_pathkeys);
	sets->qual = final->having;
	sets->path.pathtarget = final->target;
	sets->path.parallel_safe = false;
	sets->path.startup_cost = sets->subpath->total_cost;
	sets->path.total_cost = sets->subpath->total_cost + own_cost;
	return &sets->path;
}

static Path *
group_in_two_steps(ParentGroups *groups, const GroupingRequest *request)
{
	List *others = list_copy(groups->parent->other_leaves);
	List *paths = NIL;
	SplitGrouping split;
	Path *parts;
	ListCell *cell;

	groups->refusal = split_grouping(groups->root, request, &split);
	if (groups->refusal != NULL)
		return NULL;
	foreach (cell, groups->parent->leaves)
	{
		const Pipeline *leaf = lfirst(cell);
		Path *path = group_leaf(groups, &split.partial, leaf, true);

		if (path != NULL)
			paths = lappend(paths, path);
		else
			others = lappend(others, leaf->table);
	}
	if (paths == NIL)
		return NULL;
	if (others != NIL)
	{
		/* That can only be so if it uses parallel workers, or an index for min or max. */
		paths = lappend(paths, group_other_leaves(groups, &split.partial, others));
		if (((Path *) llast(paths))->total_cost > groups->ordinary->total_cost * COST_MARGIN)
			return refuse(groups, REFUSAL_TOO_SLOW);
	}
	parts = parent_append(groups->root, groups->parent, paths, split.partial.target);
	return request->sets != NIL
	           ? group_by_sets(groups, &split.final, parts)
	           : group_in_postgres(groups, &split.final, parts, !split.has_distinct);
}

Path *
parent_groups_path(PlannerInfo *root, const Pipeline *parent, const GroupingRequest *request,
                   RelOptInfo *output, const Path *ordinary, const char **refusal)
{
	ParentGroups groups = {root, parent, output, ordinary};
	Path *path = group_in_one_step(&groups, request);

	if (path == NULL)
		path = group_in_two_steps(&groups, request);
	*refusal = groups.refusal;
	return path != NULL ? adopt_path(root, output, path, request->target) : NULL;
}
