#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "pg/planner/filter.h"
#include "pg/planner/parent.h"
#include "pg/planner/paths.h"
#include "pg/planner/pipeline.h"
#include "pg/planner/pipeline_cost.h"
#include "pg/planner/row_path.h"
#include "pg/scan/correlation.h"
#include "pg/scan/node.h"

/* RelPipelines by the address of their relation. fdw_private would clash with other extensions. */
static HTAB *known_rels;

int
find_var(const List *exprs, const Var *var)
{
	ListCell *cell;

	foreach (cell, exprs)
	{
		const Var *other = lfirst(cell);

		if (IsA(other, Var) && other->varno == var->varno && other->varattno == var->varattno)
			return foreach_current_index(cell);
	}
	return -1;
}

List *
pull_vars(Node *tree)
{
	List *vars = NIL;
	ListCell *cell;

	foreach (cell, pull_var_clause(tree, PVC_RECURSE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS))
	{
		if (find_var(vars, lfirst(cell)) < 0)
			vars = lappend(vars, lfirst(cell));
	}
	return vars;
}

/* Clauses without columns, then by security level, and then cheapest first. */
static bool
runs_before(PlannerInfo *root, RestrictInfo *a, RestrictInfo *b)
{
	RestrictInfo *infos[] = {a, b};
	QualCost costs[2];
	Index levels[2];

	if (a->pseudoconstant != b->pseudoconstant)
		return a->pseudoconstant;
	for (int i = 0; i < 2; i++)
	{
		cost_qual_eval_node(&costs[i], (Node *) infos[i], root);
		levels[i] = infos[i]->leakproof && costs[i].per_tuple < 10 * cpu_operator_cost
		                ? 0
		                : infos[i]->security_level;
	}
	return levels[0] != levels[1] ? levels[0] < levels[1] : costs[0].per_tuple < costs[1].per_tuple;
}

List *
order_restrictions(PlannerInfo *root, List *restrictions)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		int position = list_length(ordered);

		while (position > 0 && runs_before(root, lfirst(cell), list_nth(ordered, position - 1)))
			position--;
		ordered = list_insert_nth(ordered, position, lfirst(cell));
	}
	return ordered;
}

static Pipeline *
plan_scan(PlannerInfo *root, RelOptInfo *rel)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	SplitFilter filter = divide_filter(builder_for_planning(root, rel),
	                                   order_restrictions(root, rel->baserestrictinfo));

	pipeline->rel = pipeline->table = rel;
	pipeline->layout = table_layout(planner_rt_fetch(rel->relid, root)->relid);
	pipeline->filter = sample_add_to_filter(filter.pushed, planner_rt_fetch(rel->relid, root));
	pipeline->residual = filter.residual;
	pipeline->reasons = filter.reasons;
	cost_pipeline_scan(root, pipeline);
	return pipeline;
}

static void
forget_rel(void *rel)
{
	hash_search(known_rels, &rel, HASH_REMOVE, NULL);
}

static RelPipelines *
remember_rel(PlannerInfo *root, RelOptInfo *rel)
{
	MemoryContextCallback *callback = palloc0(sizeof(MemoryContextCallback));
	RelPipelines known = {.rel = rel};
	RelPipelines *entry;

	if (IS_SIMPLE_REL(rel) && has_row_scan_path(rel))
	{
		Pipeline *scan = plan_scan(root, rel);

		*(scan->residual == NIL ? &known.whole : &known.partial) = scan;
	}
	else
		known.whole = plan_parent_scan(root, rel);
	callback->func = forget_rel;
	callback->arg = rel;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	entry = hash_search(known_rels, &rel, HASH_ENTER, NULL);
	*entry = known;
	return entry;
}

RelPipelines *
rel_pipelines(PlannerInfo *root, RelOptInfo *rel)
{
	HASHCTL control = {.keysize = sizeof(void *), .entrysize = sizeof(RelPipelines)};
	RelPipelines *entry;

	if (known_rels == NULL)
		known_rels = hash_create("carbonlake pipelines", 64, &control, HASH_ELEM | HASH_BLOBS);
	entry = hash_search(known_rels, &rel, HASH_FIND, NULL);
	if (entry == NULL)
	{
		/* The genetic optimizer works in memory that tables outlive. */
		MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(rel));

		entry = remember_rel(root, rel);
		MemoryContextSwitchTo(previous);
	}
	return entry;
}

static void
add_note(RelPipelines *known, char *note)
{
	known->notes = list_append_unique(known->notes, makeString(note));
}

void
pipeline_note(PlannerInfo *root, RelOptInfo *rel, const char *what, const char *why)
{
	char *note;

	if (CurrentMemoryContext != root->planner_cxt)
		return;
	note = psprintf("%s: %s", what, why);
	add_note(rel_pipelines(root, rel), note);
	for (int i = -1; (i = bms_next_member(rel->relids, i)) >= 0;)
	{
		RelOptInfo *member = root->simple_rel_array[i];
		ListCell *cell;

		foreach (cell, member != NULL ? parent_leaves(root, member) : NIL)
		{
			row_scan_note(lfirst(cell), note);
			if (lfirst(cell) != member)
				add_note(rel_pipelines(root, lfirst(cell)), note); /* For its branch of a join. */
		}
	}
}

QueryBuilder *
pipeline_builder(PlannerInfo *root, const Pipeline *pipeline, Relids relids)
{
	QueryBuilder *builder = builder_for_planning(root, pipeline->table);

	builder->joined_relids = relids;
	builder->guarded = true;
	return builder;
}

static Node *
substitute(Node *node, void *context)
{
	const Pipeline *pipeline = context;
	int index = node != NULL && IsA(node, Var) ? find_var(pipeline->lost_vars, (Var *) node) : -1;

	if (index >= 0)
		return list_nth(pipeline->stand_ins, index);
	return expression_tree_mutator(node, substitute, context);
}

Node *
pipeline_substitute(const Pipeline *pipeline, Node *tree)
{
	return pipeline->lost_vars != NIL ? substitute(tree, (void *) pipeline) : tree;
}

static bool
has_values_beyond_core(const Var *var)
{
	cl_type type;

	if (!builder_column_type(var->vartype, var->vartypmod, &type))
		return false;
	if (type.id == CL_STRING)
		return GetDatabaseEncoding() == PG_SQL_ASCII;
	return type.id == CL_DECIMAL || type.id == CL_DATE || type.id == CL_TIMESTAMP ||
	       type.id == CL_TIMESTAMP_NTZ;
}

bool
pipeline_may_fail_on(const Pipeline *pipeline, Node *tree)
{
	ListCell *cell;

	foreach (cell, pipeline->hosted != NULL ? pull_vars(tree) : NIL)
	{
		const Var *var = lfirst(cell);

		if (bms_is_member(var->varno, pipeline->hosted) && has_values_beyond_core(var))
			return true;
	}
	return false;
}

/* A subquery's path can become a plan only once, and a recursive query's rows can be read once. */
bool
rels_can_run_again(PlannerInfo *root, Relids relids)
{
	for (int i = -1; (i = bms_next_member(relids, i)) >= 0;)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];
		const RangeTblEntry *entry = planner_rt_fetch(i, root);

		if (rel != NULL &&
		    (rel->rtekind == RTE_SUBQUERY || entry->self_reference || entry->tablesample != NULL ||
		     contain_volatile_functions((Node *) list_make3(rel->baserestrictinfo, entry->functions,
		                                                    entry->values_lists))))
			return false;
	}
	return true;
}

static Bitmapset *
outer_params(const PlannerInfo *root)
{
	Bitmapset *params = NULL;
	ListCell *cell;

	for (const PlannerInfo *outer = root->parent_root; outer != NULL; outer = outer->parent_root)
	{
		foreach (cell, outer->plan_params)
			params = bms_add_member(params, lfirst_node(PlannerParamItem, cell)->paramId);
	}
	return params;
}

bool
rels_are_correlated(const PlannerInfo *root, Relids relids)
{
	Bitmapset *params = outer_params(root);
	ListCell *cell;

	for (int i = -1; params != NULL && (i = bms_next_member(relids, i)) >= 0;)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		foreach (cell, rel != NULL ? rel->baserestrictinfo : NIL)
		{
			if (uses_params((Node *) lfirst_node(RestrictInfo, cell)->clause, params))
				return true;
		}
	}
	return false;
}

/* The query has to return one row, which grouping the table by its filter's keys keeps. */
bool
pipeline_can_decorrelate(const PlannerInfo *root, const Pipeline *pipeline)
{
	const Query *query = root->parse;
	ListCell *cell;

	foreach (cell, pipeline->joins)
	{
		if (((const PipelineJoin *) lfirst(cell))->kind >= CL_JOIN_RIGHT)
			return false;
	}
	return query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL &&
	       !root->hasHavingQual && query->limitCount == NULL && !is_sampled(root, pipeline->table);
}

bool
pipeline_will_decorrelate(const PlannerInfo *root, const Pipeline *pipeline)
{
	const Correlation *correlation = correlation_create(pipeline->filter, 0);
	Bitmapset *params = outer_params(root);

	return correlation != NULL && pipeline_can_decorrelate(root, pipeline) &&
	       uses_params((Node *) correlation->params, params) &&
	       !uses_params((Node *) correlation->other_filter, params) &&
	       !rels_are_correlated(root,
	                            bms_difference(pipeline->rel->relids, pipeline->table->relids));
}
