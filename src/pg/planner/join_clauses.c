/* Sorts a join's clauses into keys, conditions and filters for the core, and a residual. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/planner/join_clauses.h"
#include "pg/planner/pipeline_cost.h"

typedef struct Extension
{
	JoinRequest *request;
	const Pipeline *input;
	Pipeline *pipeline;
	PipelineJoin *join;
	QueryBuilder *builder;
} Extension;

static bool
refuse(Extension *extension, const char *reason)
{
	extension->request->refusal = reason;
	return false;
}

/* Whether a clause filters the join's result, rather than deciding what matches. */
static bool
is_filter(const JoinRequest *request, const RestrictInfo *info)
{
	return request->kind != CL_JOIN_INNER && request->kind != CL_JOIN_SEMI &&
	       request->kind != CL_JOIN_RIGHT_SEMI && RINFO_IS_PUSHED_DOWN(info, request->rel->relids);
}

/* Which operand of an equality belongs to the build side, or -1 if it does not pair the sides. */
static int
build_operand(const Extension *extension, const RestrictInfo *info)
{
	Relids probe = extension->input->rel->relids;
	Relids build = extension->request->build->relids;

	if (!info->can_join || !OidIsValid(info->hashjoinoperator) ||
	    is_filter(extension->request, info))
		return -1;
	if (bms_is_subset(info->left_relids, probe) && bms_is_subset(info->right_relids, build))
		return 1;
	if (bms_is_subset(info->left_relids, build) && bms_is_subset(info->right_relids, probe))
		return 0;
	return -1;
}

/* The residual runs last, so nothing may fail on a row that it would have dropped. */
static bool
is_computable(Extension *extension, Node *node, const cl_expr **expr)
{
	*expr = builder_expr(extension->builder, node);
	if (*expr == NULL)
		return refuse(extension, builder_take_refusal(extension->builder));
	if (extension->pipeline->residual != NIL && cl_expr_fallible(*expr))
		return refuse(extension, "a condition could fail on a row that an earlier one drops");
	return true;
}

/* PostgreSQL computes the keys of the rows that it supplies, so any expression will do there. */
static bool
add_key(Extension *extension, const OpExpr *equality, int build_index)
{
	PipelineJoin *join = extension->join;
	Node *probe = pipeline_substitute(extension->input, list_nth(equality->args, 1 - build_index));
	Node *build = list_nth(equality->args, build_index);
	const cl_expr *key;
	cl_type type;

	if (strcmp(builtin_operator_name(equality->opno), "=") != 0)
		return refuse(extension, "its equality operator is not one of PostgreSQL's own");
	if (!is_computable(extension, probe, &key))
		return false;
	if (!equality_is_exact(key, equality->inputcollid))
		return refuse(extension, "its collation is not deterministic");
	type = cl_expr_type(key);
	if (!can_locate(&type, getBaseType(exprType(build))) || contain_subplans(build))
		return refuse(extension, psprintf("a key of type %s is not supported",
		                                  format_type_be(exprType(build))));
	/* The core compares some values that it cannot return, such as unrounded quotients. */
	if (join->direct != NULL && (builder_expr(extension->builder, (Node *) equality) == NULL ||
	                             builder_expr(extension->builder, build) == NULL))
		join->direct = NULL;
	builder_take_refusal(extension->builder);
	join->key_clauses = lappend(join->key_clauses, (Node *) equality);
	join->probe_keys = lappend(join->probe_keys, probe);
	join->build_keys = lappend(join->build_keys, build);
	return true;
}

static bool
add_condition(Extension *extension, const RestrictInfo *info)
{
	Pipeline *pipeline = extension->pipeline;
	bool filter = is_filter(extension->request, info);
	List **clauses = filter ? &extension->join->filters : &extension->join->conditions;
	Node *clause = pipeline_substitute(extension->input, (Node *) info->clause);
	const cl_expr *expr;

	if (is_computable(extension, clause, &expr))
	{
		*clauses = lappend(*clauses, clause);
		return true;
	}
	if (!filter && extension->join->kind != CL_JOIN_INNER)
		return false;
	pipeline->residual = lappend(pipeline->residual, info->clause);
	pipeline->reasons =
	    list_append_unique(pipeline->reasons, makeString(pstrdup(extension->request->refusal)));
	return true;
}

static bool
add_clauses(Extension *extension)
{
	const char *no_key = "it has no equality between its sides";
	List *others = NIL;
	ListCell *cell;

	foreach (cell, extension->request->restrictions)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);
		int build_index = build_operand(extension, info);

		if (build_index >= 0 && add_key(extension, (OpExpr *) info->clause, build_index))
			continue;
		if (build_index >= 0)
			no_key = extension->request->refusal;
		others = lappend(others, info);
	}
	if (extension->join->probe_keys == NIL)
		return refuse(extension, no_key);
	foreach (cell, others)
	{
		if (!add_condition(extension, lfirst(cell)))
			return false;
	}
	return true;
}

static Node *
strip_relabel(Node *node)
{
	return IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg : node;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static Node *
find_stand_in(const Var *var, List *inner_keys, List *outer_keys)
{
	ListCell *inner;
	ListCell *outer;

	/* These identify a row to recheck, which a statement that changes a lake table never does. */
	if (var->varattno <= 0)
		return (Node *) makeNullConst(var->vartype, var->vartypmod, var->varcollid);
	forboth (inner, inner_keys, outer, outer_keys)
	{
		Oid inner_type = exprType(lfirst(inner));
		Oid outer_type = exprType(lfirst(outer));

		if (find_var(list_make1(strip_relabel(lfirst(inner))), var) == 0 &&
		    IsA(strip_relabel(lfirst(outer)), Var) &&
		    (inner_type == outer_type || (is_integer(inner_type) && is_integer(outer_type))))
			return strip_relabel(lfirst(outer));
	}
	return NULL;
}

/* The planner may express a later equality through a key of a semi join's inner side. */
static bool
add_stand_ins(Extension *extension)
{
	const PipelineJoin *join = extension->join;
	Pipeline *pipeline = extension->pipeline;
	bool swapped = join->kind == CL_JOIN_RIGHT_SEMI;
	Relids inner = swapped ? extension->input->rel->relids : join->rel->relids;
	ListCell *cell;

	if (swapped)
		pipeline->lost_vars = pipeline->stand_ins = NIL;
	foreach (cell, pipeline->rel->reltarget->exprs)
	{
		Var *var = lfirst_node(Var, cell);
		Node *stand_in;

		if (!bms_is_member(var->varno, inner))
			continue;
		stand_in = pipeline_substitute(extension->input, (Node *) var);
		if (IsA(stand_in, Var))
			stand_in =
			    find_stand_in((Var *) stand_in, swapped ? join->probe_keys : join->build_keys,
			                  swapped ? join->build_keys : join->probe_keys);
		if (stand_in == NULL)
			return refuse(extension, "a later join needs a column of a semi join's inner side");
		pipeline->lost_vars = lappend(pipeline->lost_vars, var);
		pipeline->stand_ins = lappend(pipeline->stand_ins, stand_in);
	}
	return true;
}

/* Only Datums can carry a table's system columns and whole rows. */
static const Pipeline *
find_direct_side(PlannerInfo *root, RelOptInfo *rel)
{
	const Pipeline *pipeline = rel_pipelines(root, rel)->whole;
	ListCell *cell;

	/* A plan that leaves a condition to the end may be far cheaper. */
	if (pipeline == NULL || pipeline->leaves != NIL ||
	    pipeline->startup_cost + pipeline->run_cost > 2 * rel->cheapest_total_path->total_cost)
		return NULL;
	foreach (cell, rel->reltarget->exprs)
	{
		const Var *var = (Var *) pipeline_substitute(pipeline, lfirst(cell));

		if (!IsA(var, Var) || ((Index) var->varno == pipeline->table->relid && var->varattno <= 0))
			return NULL;
	}
	return pipeline;
}

static bool
note_hosted_rels(Extension *extension)
{
	const PipelineJoin *join = extension->join;
	Pipeline *pipeline = extension->pipeline;
	List *computed = list_make3(join->probe_keys, join->conditions, join->filters);

	pipeline->hosted = bms_union(pipeline->hosted,
	                             join->direct != NULL ? join->direct->hosted : join->rel->relids);
	if (join->direct != NULL)
	{
		computed = lappend(computed, join->build_keys);
		pipeline->needs_fallback |= join->direct->needs_fallback;
	}
	pipeline->needs_fallback |= pipeline_may_fail_on(pipeline, (Node *) computed);
	if (pipeline->needs_fallback && !rels_can_run_again(extension->request->root, pipeline->hosted))
		return refuse(extension, "a subquery may supply a value that lake tables cannot hold");
	return true;
}

/* Each leaf of a parent is joined on its own, with a build side of its own. */
static bool
can_join_each_leaf(Extension *extension)
{
	const JoinRequest *request = extension->request;

	if (request->kind >= CL_JOIN_RIGHT)
		return refuse(extension, "it has to match the rows of all partitions at once");
	if (!rels_can_run_again(request->root, request->build->relids))
		return refuse(extension, "its other side cannot run once for each partition");
	return true;
}

Pipeline *
extend_pipeline(JoinRequest *request, const Pipeline *input)
{
	Pipeline *pipeline = palloc(sizeof(Pipeline));
	PipelineJoin *join = palloc0(sizeof(PipelineJoin));
	Extension extension = {request, input, pipeline, join,
	                       pipeline_builder(request->root, input, request->rel->relids)};
	bool semi = request->kind == CL_JOIN_SEMI || request->kind == CL_JOIN_RIGHT_SEMI;

	if (input->leaves != NIL && !can_join_each_leaf(&extension))
		return NULL;
	join->kind = request->kind;
	join->rel = request->build;
	join->direct = find_direct_side(request->root, request->build);
	*pipeline = *input;
	pipeline->rel = request->rel;
	pipeline->joins = lappend(list_copy(input->joins), join);
	pipeline->residual = list_copy(input->residual);
	pipeline->reasons = list_copy(input->reasons);
	pipeline->lost_vars = list_copy(input->lost_vars);
	pipeline->stand_ins = list_copy(input->stand_ins);
	if (!add_clauses(&extension) || (semi && !add_stand_ins(&extension)) ||
	    !note_hosted_rels(&extension))
		return NULL;
	cost_pipeline_join(request->root, input, pipeline);
	return pipeline;
}
