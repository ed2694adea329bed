/* Offers pre-aggregates to queries. The core decides whether one covers a query. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/scan/cursor.h"

enum ChoiceField
{
	CHOICE_NAME,
	CHOICE_NUM_KEYS,
	CHOICE_EXPRS
};

static List *
make_choice(const Definition *definition, Relation relation, Index varno)
{
	return list_make3(makeString(pstrdup(definition->name)),
	                  makeInteger(list_length(definition->group_by)),
	                  definition_exprs(definition, relation, varno));
}

const char *
preaggregate_name(List *choice)
{
	return strVal(list_nth(choice, CHOICE_NAME));
}

static bool
describe(QueryBuilder *builder, Oid relid, List *choice, cl_upkeep upkeep)
{
	Aggregation stored = {.exprs = list_nth(choice, CHOICE_EXPRS),
	                      .num_keys = intVal(list_nth(choice, CHOICE_NUM_KEYS))};
	bool accepted = builder_aggregation(builder, &stored);

	lake_check(cl_query_preaggregate(
	    builder->query, preaggregate_folder(relid, preaggregate_name(choice)), upkeep));

	/* The query's own expressions are described as they would be without these. */
	builder->num_nodes = 0;
	builder->shared = NIL;
	return accepted;
}

static bool
gains_by(PlannerInfo *root, RelOptInfo *rel, Oid relid, List *choice, Aggregation aggregation)
{
	QueryBuilder *builder = builder_for_planning(root, rel);
	ListCell *cell;
	bool gains;

	/* Row security is among these, so its policies too have to follow from the keys. */
	foreach (cell, rel->baserestrictinfo)
	{
		const cl_expr *condition =
		    builder_expr(builder, (Node *) lfirst_node(RestrictInfo, cell)->clause);

		if (condition == NULL)
			return false;
		lake_check(cl_query_filter(builder->query, condition));
	}
	if (!describe(builder, relid, choice, CL_UPKEEP_READ_ONLY) ||
	    !builder_aggregation(builder, &aggregation))
		return false;
	lake_check(cl_query_gains_by_preaggregate(builder->query, &gains));
	return gains;
}

static int
compare_key_counts(const ListCell *a, const ListCell *b)
{
	const Definition *first = lfirst(a);
	const Definition *second = lfirst(b);
	int difference = list_length(first->group_by) - list_length(second->group_by);

	return difference != 0 ? difference : strcmp(first->name, second->name);
}

List *
preaggregate_choose(PlannerInfo *root, const QueryBuilder *builder, const Aggregation *aggregation)
{
	Oid relid = planner_rt_fetch(builder->varno, root)->relid;
	List *definitions;
	ListCell *cell;

	if (bms_membership(root->all_baserels) != BMS_SINGLETON ||
	    planner_rt_fetch(builder->varno, root)->tablesample != NULL)
		return NIL;
	definitions = definitions_of(relid);
	list_sort(definitions, compare_key_counts);
	foreach (cell, definitions)
	{
		Relation relation = table_open(relid, NoLock);
		List *choice = make_choice(lfirst(cell), relation, builder->varno);

		table_close(relation, NoLock);
		if (gains_by(root, root->simple_rel_array[builder->varno], relid, choice, *aggregation))
			return choice;
	}
	return NIL;
}

void
preaggregate_use(QueryBuilder *builder, List *choice)
{
	/* What a transaction has changed may never be seen again, so it is not worth keeping. */
	bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
	ListCell *cell;

	/* A foreign table's data may have lost a column that the query does not need. */
	foreach (cell, pull_var_clause(list_nth(choice, CHOICE_EXPRS), PVC_RECURSE_AGGREGATES))
	{
		if (builder->source->fields[lfirst_node(Var, cell)->varattno - 1] < 0)
			return;
	}
	describe(builder, RelationGetRelid(builder->relation), choice,
	         has_written ? CL_UPKEEP_READ_ONLY : CL_UPKEEP_BUILD);
}

/* Whether some part, such as now(), could only be computed by each query for itself. */
static bool
has_changing_part(Node *node, void *builder)
{
	if (node == NULL)
		return false;
	if (!IsA(node, List) && builder_is_constant(builder, node) && contain_mutable_functions(node))
		return true;
	return expression_tree_walker(node, has_changing_part, builder);
}

void
preaggregate_build(const Definition *definition, Relation relation)
{
	LakeSource *source = native_is_table(relation)
	                         ? native_open_source(relation, GetActiveSnapshot())
	                         : foreign_open_source(relation);
	QueryBuilder *builder = builder_for_execution(relation, source, NULL);
	List *choice = make_choice(definition, relation, 1);
	const char *reason = NULL;
	cl_type type;
	int output;

	if (has_changing_part(list_nth(choice, CHOICE_EXPRS), builder))
		reason = "a value in it may change from one query to the next";
	else if (!describe(builder, definition->relid, choice, CL_UPKEEP_BUILD_OR_FAIL))
		reason = builder_take_refusal(builder);
	if (reason != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot compute pre-aggregate \"%s\": %s", definition->name, reason));

	/* Every pre-aggregate covers count(*). */
	lake_check(cl_query_aggregate(builder->query, &(cl_aggregate){CL_COUNT}, &output, &type));
	cursor_next(cursor_start(builder, 1, false));
}
