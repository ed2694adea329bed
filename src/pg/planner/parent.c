#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "pg/compat.h"
#include "pg/planner/parent.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"

List *
parent_leaves(PlannerInfo *root, RelOptInfo *rel)
{
	List *leaves = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!planner_rt_fetch(rel->relid, root)->inh)
		return list_make1(rel);
	foreach (cell, root->append_rel_list)
	{
		const AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];

		if (link->parent_relid == rel->relid && child != NULL && !IS_DUMMY_REL(child))
			leaves = list_concat(leaves, parent_leaves(root, child));
	}
	return leaves;
}

/* Rows that are locked or changed need their identities, which differ from leaf to leaf. */
static bool
is_plain_parent(PlannerInfo *root, RelOptInfo *rel)
{
	return rel->reloptkind == RELOPT_BASEREL && planner_rt_fetch(rel->relid, root)->inh &&
	       !IS_DUMMY_REL(rel) && rel->lateral_relids == NULL && root->rowMarks == NIL &&
	       rel->relid != (Index) root->parse->resultRelation;
}

Pipeline *
plan_parent_scan(PlannerInfo *root, RelOptInfo *rel)
{
	Pipeline *parent;
	ListCell *cell;

	if (!is_plain_parent(root, rel))
		return NULL;
	parent = palloc(sizeof(Pipeline));
	*parent = (Pipeline){.rel = rel, .table = rel, .residual_share = 1};
	foreach (cell, parent_leaves(root, rel))
	{
		RelOptInfo *leaf = lfirst(cell);
		const Pipeline *scan = rel_pipelines(root, leaf)->whole;

		if (scan != NULL)
		{
			parent->leaves = lappend(parent->leaves, (void *) scan);
			parent->run_cost += scan->startup_cost + scan->run_cost;
			continue;
		}
		parent->other_leaves = lappend(parent->other_leaves, leaf);
		parent->other_share += leaf->rows / Max(rel->rows, 1);
		parent->run_cost += leaf->cheapest_total_path->total_cost;
	}
	return parent->leaves != NIL ? parent : NULL;
}

void *
parent_translate(PlannerInfo *root, const RelOptInfo *rel, const void *tree)
{
	AppendRelInfo *link = root->append_rel_array[rel->relid];

	if (link == NULL)
		return (void *) tree;
	return adjust_appendrel_attrs(
	    root, parent_translate(root, root->simple_rel_array[link->parent_relid], tree), 1, &link);
}

PathTarget *
parent_translate_target(PlannerInfo *root, const RelOptInfo *rel, PathTarget *target)
{
	PathTarget *copy = copy_pathtarget(target);

	copy->exprs = parent_translate(root, rel, target->exprs);
	return copy;
}

bool
parent_has_same_columns(PlannerInfo *root, const RelOptInfo *leaf, List *exprs)
{
	ListCell *cell;

	foreach (cell, pull_vars(compat_before_grouping(root, (Node *) exprs)))
	{
		const Var *var = lfirst_node(Var, cell);
		const Var *own = parent_translate(root, leaf, var);

		if (!IsA(own, Var) || own->vartypmod != var->vartypmod || own->varcollid != var->varcollid)
			return false;
	}
	return true;
}

static PipelineJoin *
translate_join(PlannerInfo *root, const RelOptInfo *leaf, const PipelineJoin *join)
{
	PipelineJoin *copy;

	if (!parent_has_same_columns(root, leaf,
	                             list_make3(join->probe_keys, join->conditions, join->filters)))
		return NULL;
	copy = memcpy(palloc(sizeof(PipelineJoin)), join, sizeof(PipelineJoin));
	copy->key_clauses = parent_translate(root, leaf, join->key_clauses);
	copy->probe_keys = parent_translate(root, leaf, join->probe_keys);
	copy->conditions = parent_translate(root, leaf, join->conditions);
	copy->filters = parent_translate(root, leaf, join->filters);
	return copy;
}

static double
share_of(const Pipeline *parent, double rows)
{
	return Min(rows / Max(parent->table->rows, 1), 1);
}

/* Stands for the join of one leaf, of which the planner knows nothing. */
static RelOptInfo *
make_joined_leaf(PlannerInfo *root, const Pipeline *parent, const RelOptInfo *leaf)
{
	RelOptInfo *rel = memcpy(palloc(sizeof(RelOptInfo)), parent->rel, sizeof(RelOptInfo));

	rel->relids = bms_union(bms_difference(rel->relids, parent->table->relids), leaf->relids);
	rel->reltarget = parent_translate_target(root, leaf, rel->reltarget);
	rel->rows = clamp_row_est(rel->rows * share_of(parent, leaf->rows));
	return rel;
}

const Pipeline *
parent_branch(PlannerInfo *root, const Pipeline *parent, const Pipeline *leaf)
{
	Pipeline *branch;
	ListCell *cell;

	if (parent->joins == NIL)
		return leaf;
	branch = memcpy(palloc(sizeof(Pipeline)), leaf, sizeof(Pipeline));
	foreach (cell, parent->joins)
	{
		PipelineJoin *join = translate_join(root, leaf->table, lfirst(cell));

		if (join == NULL)
			return NULL;
		branch->joins = lappend(branch->joins, join);
	}
	branch->rel = make_joined_leaf(root, parent, leaf->table);
	branch->residual = parent_translate(root, leaf->table, parent->residual);
	branch->reasons = parent->reasons;
	branch->residual_share = parent->residual_share;
	branch->lost_vars = parent->lost_vars;
	branch->stand_ins = parent_translate(root, leaf->table, parent->stand_ins);
	branch->hosted = parent->hosted;
	branch->needs_fallback = parent->needs_fallback;
	branch->startup_cost = parent->startup_cost / list_length(parent->leaves);
	branch->run_cost = parent->run_cost * share_of(parent, leaf->table->rows);
	return branch;
}

static Path *
make_append(PlannerInfo *root, RelOptInfo *rel, List *paths, PathTarget *target)
{
	AppendPath *append = create_append_path(root, rel, paths, NIL, NIL, NULL, 0, false, -1);

	append->path.pathtarget = target;
	append->path.pathkeys = NIL;
	return &append->path;
}

Path *
parent_append(PlannerInfo *root, const Pipeline *parent, List *paths, PathTarget *target)
{
	return make_append(root, parent->table, paths, target);
}

Path *
adopt_path(PlannerInfo *root, RelOptInfo *rel, Path *path, PathTarget *target)
{
	return make_append(root, rel, list_make1(path), target);
}

/* The same hash join, for a share of its outer rows. */
static Path *
join_again(const HashPath *model, Path *outer, double share)
{
	HashPath *join = memcpy(palloc(sizeof(HashPath)), model, sizeof(HashPath));
	const Path *replaced = model->jpath.outerjoinpath;
	Path *path = &join->jpath.path;
	Cost building = path->startup_cost - replaced->startup_cost;
	Cost probing = path->total_cost - replaced->total_cost - building;

	join->jpath.outerjoinpath = outer;
	path->parallel_safe = false;
	path->rows = clamp_row_est(path->rows * share);
	path->startup_cost = outer->startup_cost + building;
	path->total_cost = outer->total_cost + building + probing * share;
	return path;
}

Path *
parent_ordinary_path(PlannerInfo *root, const Pipeline *parent, List *rels)
{
	PathTarget *target = parent->table->reltarget;
	List *scans = NIL;
	double share;
	Path *path;
	ListCell *cell;

	foreach (cell, rels)
	{
		RelOptInfo *leaf = lfirst(cell);
		PathTarget *wanted = parent_translate_target(root, leaf, target);

		path = leaf->cheapest_total_path;
		if (!equal(path->pathtarget->exprs, wanted->exprs))
			path = &create_projection_path(root, leaf, path, wanted)->path;
		scans = lappend(scans, path);
	}
	path = parent_append(root, parent, scans, target);
	share = share_of(parent, path->rows);
	foreach (cell, parent->joins)
		path = join_again(((const PipelineJoin *) lfirst(cell))->ordinary, path, share);
	return path;
}

static Path *
make_rows_branch(PlannerInfo *root, const Pipeline *parent, const Pipeline *branch)
{
	Path *fallback = branch->needs_fallback
	                     ? parent_ordinary_path(root, parent, list_make1(branch->table))
	                     : NULL;
	Path *path = &make_pipeline_path(branch, NULL, fallback)->path;

	path->parent = branch->table;
	path->pathtarget = branch->rel->reltarget;
	path->rows = branch->rel->rows;
	path->startup_cost = branch->startup_cost;
	path->total_cost = pipeline_total_cost(root, branch);
	return path;
}

Path *
parent_rows_path(PlannerInfo *root, const Pipeline *parent)
{
	PathTarget *target = parent->rel->reltarget;
	List *others = list_copy(parent->other_leaves);
	List *paths = NIL;
	ListCell *cell;

	foreach (cell, parent->leaves)
	{
		const Pipeline *leaf = lfirst(cell);
		const Pipeline *branch = parent_branch(root, parent, leaf);

		if (branch != NULL)
			paths = lappend(paths, make_rows_branch(root, parent, branch));
		else
			others = lappend(others, leaf->table);
	}
	if (others != NIL)
		paths = lappend(paths, parent_ordinary_path(root, parent, others));
	return adopt_path(root, parent->rel, parent_append(root, parent, paths, target), target);
}
