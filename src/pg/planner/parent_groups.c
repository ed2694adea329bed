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

/* Opening a lake table only to skip all its files, as a multiple of cpu_operator_cost. */
#define OPEN_COST 4000.0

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

/*
 * NULL if the core cannot. Only a `partial` grouping, which PostgreSQL groups again, can have a
 * path to fall back on, or columns that differ from the parent's.
 */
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
	if (!partial && !parent_has_same_columns(root, leaf->table,
	                                         list_make2(request->target->exprs, request->having)))
		return NULL;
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

/*
 * Whether PostgreSQL would take longer to combine the leaves' groups than it could save by pruning
 * partitions at execution. A parent often has no statistics, so this goes by those of the leaves.
 */
static bool
has_many_groups(const ParentGroups *groups, const GroupingRequest *partial)
{
	const Pipeline *parent = groups->parent;
	List *keys = get_sortgrouplist_exprs(partial->clauses, partial->tlist);
	double joined_share = parent->rel->rows / Max(parent->table->rows, 1);
	double count = 0;
	ListCell *cell;

	foreach (cell, parent->leaves)
	{
		const RelOptInfo *leaf = ((const Pipeline *) lfirst(cell))->table;

		count += estimate_num_groups(groups->root, parent_translate(groups->root, leaf, keys),
		                             leaf->rows * joined_share, NULL, NULL);
	}
	return count * cpu_tuple_cost >= list_length(parent->leaves) * OPEN_COST * cpu_operator_cost;
}

/* One node that groups the rows of all the lake tables among the leaves, or NULL. */
static Path *
pool_leaves(ParentGroups *groups, const GroupingRequest *request)
{
	const Pipeline *parent = groups->parent;
	Path *whole = group_leaf(groups, request, linitial(parent->leaves), false);
	GroupingRequest feeding = *request;
	ListCell *cell;

	if (whole == NULL)
		return NULL;

	/* The same aggregates in the same order, but no choice among the groups. */
	feeding.target = create_empty_pathtarget();
	feeding.target->exprs = list_concat_copy(request->target->exprs, request->having);
	feeding.having = NIL;
	feeding.is_last = false;
	for_each_from (cell, parent->leaves, 1)
	{
		Path *part = group_leaf(groups, &feeding, lfirst(cell), false);

		if (part == NULL)
			return NULL;
		part->parent = groups->output;
		add_pipeline_part(whole, part);
	}
	whole->parent = groups->output; /* It must not be pruned with its own partition. */
	whole->rows = count_groups(groups, request, parent->rel->rows);
	return whole;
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

/* The paths that group the lake tables in part. Appends to `others` the leaves that they leave out.
 */
static List *
group_lake_leaves(ParentGroups *groups, const GroupingRequest *partial, bool pool, List **others)
{
	Path *pooled = pool ? pool_leaves(groups, partial) : NULL;
	List *paths = NIL;
	ListCell *cell;

	if (pooled != NULL)
		return list_make1(pooled);
	foreach (cell, groups->parent->leaves)
	{
		const Pipeline *leaf = lfirst(cell);
		Path *path = group_leaf(groups, partial, leaf, true);

		if (path != NULL)
			paths = lappend(paths, path);
		else
			*others = lappend(*others, leaf->table);
	}
	return paths;
}

static Path *
group_in_two_steps(ParentGroups *groups, const GroupingRequest *request, const SplitGrouping *split,
                   bool pool)
{
	List *others = list_copy(groups->parent->other_leaves);
	List *paths = group_lake_leaves(groups, &split->partial, pool, &others);
	Path *parts;

	if (paths == NIL)
		return NULL;
	if (others != NIL)
	{
		/* That can only be so if it uses parallel workers, or an index for min or max. */
		paths = lappend(paths, group_other_leaves(groups, &split->partial, others));
		if (((Path *) llast(paths))->total_cost > groups->ordinary->total_cost * COST_MARGIN)
			return refuse(groups, REFUSAL_TOO_SLOW);
	}
	parts = parent_append(groups->root, groups->parent, paths, split->partial.target);
	return request->sets != NIL
	           ? group_by_sets(groups, &split->final, parts)
	           : group_in_postgres(groups, &split->final, parts, !split->has_distinct);
}

/* Where groups span the leaves. */
static Path *
group_across_leaves(ParentGroups *groups, const GroupingRequest *request)
{
	SplitGrouping split;
	Path *path;
	bool pool;

	groups->refusal = split_grouping(groups->root, request, &split);
	if (groups->refusal != NULL)
		return NULL;
	pool = has_many_groups(groups, &split.partial);
	path = pool && groups->parent->other_leaves == NIL ? pool_leaves(groups, request) : NULL;
	return path != NULL ? path : group_in_two_steps(groups, request, &split, pool);
}

Path *
parent_groups_path(PlannerInfo *root, const Pipeline *parent, const GroupingRequest *request,
                   RelOptInfo *output, const Path *ordinary, const char **refusal)
{
	ParentGroups groups = {root, parent, output, ordinary};
	Path *path = group_in_one_step(&groups, request);

	if (path == NULL)
		path = group_across_leaves(&groups, request);
	*refusal = groups.refusal;
	return path != NULL ? adopt_path(root, output, path, request->target) : NULL;
}
