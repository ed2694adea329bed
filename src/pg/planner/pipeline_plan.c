#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "pg/planner/pipeline_cost.h"
#include "pg/planner/pipeline_plan.h"
#include "pg/scan/pipeline_node.h"

typedef struct PipelinePath
{
	CustomPath custom;
	const Pipeline *pipeline;
	bool aggregates;
	bool is_part;
	bool has_parts;
	Grouping grouping;
	List *vars; /* Without aggregates: the relation's, before the planner gives it a projection. */
} PipelinePath;

/* What a node is to be made of. */
typedef struct NodeRequest
{
	PlannerInfo *root;
	const Pipeline *pipeline;
	List *returned; /* The first entries of custom_scan_tlist. */
	List *outputs;  /* What the core computes for them. */
	List *computed; /* The Vars that the core computes on, above the node's joins. */
	List **hosted;  /* The plans that are left of those made from the path's custom_paths. */
} NodeRequest;

static CustomScan *make_node(const NodeRequest *request);

static List *
make_tlist(List *exprs)
{
	List *tlist = NIL;
	ListCell *cell;

	foreach (cell, exprs)
		tlist = lappend(tlist, makeTargetEntry(copyObject(lfirst(cell)),
		                                       (AttrNumber) (foreach_current_index(cell) + 1), NULL,
		                                       false));
	return tlist;
}

static bool
collect_params(Node *node, void *params)
{
	if (node != NULL && IsA(node, Param))
		*(List **) params = lappend(*(List **) params, node);
	return expression_tree_walker(node, collect_params, params);
}

/* The planner's last step insists that a Var is just as the entry which it refers to. */
static Node *
unify_vars(Node *node, void *context)
{
	List **exprs = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, unify_vars, context);
	if (find_var(*exprs, (Var *) node) < 0)
		*exprs = lappend(*exprs, node);
	return copyObject(list_nth(*exprs, find_var(*exprs, (Var *) node)));
}

static Node *
refer_to_child(Node *node, void *child_exprs)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, refer_to_child, child_exprs);
	var = copyObject((Var *) node);
	var->varattno = (AttrNumber) (find_var(child_exprs, var) + 1);
	var->varno = OUTER_VAR;
	if (var->varattno == 0)
		elog(ERROR, "a join's build side lacks a column");
	return (Node *) var;
}

static Plan *
make_direct_side(const NodeRequest *parent, const PipelineJoin *join, List *columns, List *computed)
{
	const Pipeline *direct = join->direct;
	List *values = list_concat_copy(join->build_keys, columns);
	NodeRequest request = {.root = parent->root,
	                       .pipeline = direct,
	                       .returned = pull_vars((Node *) values),
	                       .outputs = (List *) pipeline_substitute(direct, (Node *) values),
	                       .computed = pull_vars(pipeline_substitute(
	                           direct, (Node *) list_make2(computed, join->build_keys))),
	                       .hosted = parent->hosted};
	CustomScan *node = make_node(&request);
	Plan *plan = &node->scan.plan;

	node->methods = &build_scan_methods;
	node->custom_relids = join->rel->relids;
	plan->targetlist = make_tlist(request.returned);
	plan->startup_cost = direct->startup_cost;
	plan->total_cost = direct->startup_cost + direct->run_cost;
	plan->plan_rows = join->rel->rows;
	plan->plan_width = join->rel->reltarget->width;
	return plan;
}

static void
add_join(const NodeRequest *request, const PipelineJoin *join, List *needed, List *computed,
         CustomScan *node)
{
	List **joins = (List **) &lfirst(list_nth_cell(node->custom_private, PIPELINE_JOINS));
	List **join_exprs = (List **) &lfirst(list_nth_cell(node->custom_exprs, PIPELINE_JOIN_EXPRS));
	List *columns = NIL;
	List *typed = NIL;
	Node *values = NULL;
	Plan *child;
	ListCell *cell;

	foreach (cell, needed)
	{
		if (!bms_is_member(lfirst_node(Var, cell)->varno, join->rel->relids))
			continue;
		columns = lappend(columns, lfirst(cell));
		typed = lappend_int(typed, find_var(computed, lfirst(cell)) >= 0);
	}
	if (join->direct != NULL)
		child = make_direct_side(request, join, columns, computed);
	else
	{
		child = linitial(*request->hosted);
		*request->hosted = list_delete_first(*request->hosted);
		values = refer_to_child((Node *) list_concat_copy(join->build_keys, columns),
		                        join->rel->cheapest_total_path->pathtarget->exprs);
		fix_opfuncids(values);
	}
	node->custom_plans = lappend(node->custom_plans, child);
	*joins = lappend(
	    *joins, list_make3(list_make2_int(join->kind,
	                                      max_listed_keys(request->root, request->pipeline, join)),
	                       values, typed));
	*join_exprs = lappend(*join_exprs, list_make5(join->key_clauses, join->probe_keys, columns,
	                                              join->conditions, join->filters));
}

static CustomScan *
make_node(const NodeRequest *request)
{
	const Pipeline *pipeline = request->pipeline;
	CustomScan *node = makeNode(CustomScan);
	Oid relid = planner_rt_fetch(pipeline->table->relid, request->root)->relid;
	List *scan_exprs = list_copy(request->returned);
	List *computed = list_copy(request->computed);
	List *params = NIL;
	List *needed;
	ListCell *cell;

	foreach (cell, pipeline->joins)
	{
		const PipelineJoin *join = lfirst(cell);

		computed = lappend(computed, list_make3(join->probe_keys, join->conditions, join->filters));
	}
	computed = pull_vars((Node *) computed);
	needed = pull_vars((Node *) list_make2(request->outputs, computed));

	/* The planner looks for the parameters that force a rescan in custom_exprs alone. */
	collect_params((Node *) request->returned, &params);
	node->custom_exprs = list_make4(pipeline->filter, params, request->outputs, NIL);
	node->custom_private =
	    lappend(list_make5(list_make1_oid(relid), list_make1_int(list_length(request->returned)),
	                       NIL, NIL, NIL),
	            NIL);
	foreach (cell, pipeline->joins)
		add_join(request, lfirst(cell), needed, computed, node);
	node->custom_exprs = (List *) unify_vars((Node *) node->custom_exprs, &scan_exprs);
	node->scan.plan.qual = (List *) unify_vars((Node *) pipeline->residual, &scan_exprs);
	node->custom_scan_tlist = make_tlist(scan_exprs);
	return node;
}

static Plan *
plan_pipeline(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist, List *clauses,
              List *children)
{
	const PipelinePath *path = (PipelinePath *) custom;
	const Pipeline *pipeline = path->pipeline;
	NodeRequest request = {.root = root, .pipeline = pipeline, .hosted = &children};
	CustomScan *node;

	if (path->aggregates)
	{
		request.returned = path->grouping.exprs;
		request.computed = pull_vars((Node *) request.returned);
		node = make_node(&request);
		node->methods = path->is_part ? &part_scan_methods : &aggregate_scan_methods;
		node->scan.plan.qual = path->grouping.having;
		lfirst(list_nth_cell(node->custom_private, PIPELINE_GROUPING)) = path->grouping.description;
		if (path->grouping.num_keys == 0 && !path->is_part && !path->has_parts &&
		    pipeline_can_decorrelate(root, pipeline))
			lfirst(list_nth_cell(node->custom_private, PIPELINE_RUNS)) =
			    list_make1_int(runs_worth_grouping(pipeline));
	}
	else
	{
		request.returned = pull_vars((Node *) list_make2(path->vars, pipeline->residual));
		request.outputs = (List *) pipeline_substitute(pipeline, (Node *) request.returned);
		node = make_node(&request);
		node->methods = &join_scan_methods;
		lfirst(list_nth_cell(node->custom_private, PIPELINE_NOTES)) =
		    list_concat_copy(pipeline->reasons, rel_pipelines(root, rel)->notes);
	}
	node->custom_plans = list_concat(node->custom_plans, children); /* Parts, or a fallback. */
	node->scan.plan.targetlist = tlist;
	node->flags = custom->flags;
	return &node->scan.plan;
}

/* In the order in which make_node() takes their plans. */
static List *
hosted_paths(const Pipeline *pipeline)
{
	List *paths = NIL;
	ListCell *cell;

	foreach (cell, pipeline->joins)
	{
		const PipelineJoin *join = lfirst(cell);

		paths = join->direct != NULL ? list_concat(paths, hosted_paths(join->direct))
		                             : lappend(paths, join->rel->cheapest_total_path);
	}
	return paths;
}

static const CustomPathMethods path_methods = {.CustomName = "CarbonlakePipeline",
                                               .PlanCustomPath = plan_pipeline};

Path *
copy_pipeline_path(const Path *path)
{
	size_t size_bytes = IsA(path, AppendPath) ? sizeof(AppendPath) : sizeof(PipelinePath);

	return memcpy(palloc(size_bytes), path, size_bytes);
}

bool
is_pipeline_path(const Path *path)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods;
}

CustomPath *
make_pipeline_path(const Pipeline *pipeline, const Grouping *grouping, Path *fallback)
{
	PipelinePath *path = (PipelinePath *) newNode(sizeof(PipelinePath), T_CustomPath);
	CustomPath *custom = &path->custom;

	path->pipeline = pipeline;
	path->aggregates = grouping != NULL;
	if (grouping != NULL)
		path->grouping = *grouping;
	else
		path->vars = list_copy(pipeline->rel->reltarget->exprs);
	custom->path.pathtype = T_CustomScan;
	custom->methods = &path_methods;
	custom->custom_paths = hosted_paths(pipeline);

	/* A fallback's tuples are passed on as they are, so the target must stay as it is. */
	if (fallback != NULL)
		custom->custom_paths = lappend(custom->custom_paths, fallback);
	else
		custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	return custom;
}

void
add_pipeline_part(Path *whole, Path *part)
{
	CustomPath *custom = (CustomPath *) whole;

	((PipelinePath *) whole)->has_parts = true;
	((PipelinePath *) part)->is_part = true;
	part->pathtarget = create_empty_pathtarget();
	custom->custom_paths = lappend(custom->custom_paths, part);
	whole->startup_cost += part->startup_cost;
	whole->total_cost += part->startup_cost;
}
