#include "postgres.h"

#include "optimizer/optimizer.h"

#include "pg/planner/grouping.h"
#include "pg/pushdown/aggregates.h"

/* Beyond this many groups, choosing the first ones early saves little. */
#define MAX_TOP_GROUPS 1000000

/* The keys and then the aggregates, or NIL if the grouping is not of the plain kind. */
static List *
collect_results(PlannerInfo *root, RelOptInfo *output, List *having)
{
	int flags = PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS;
	List *exprs = NIL;
	ListCell *cell;

	if (root->parse->groupingSets != NIL)
		return NIL;

	/* Not processed_groupClause, which lacks redundant keys that the target still uses. */
	foreach (cell, root->parse->groupClause)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *key = get_sortgroupclause_expr(clause, root->processed_tlist);

		/* A Param that is a key would not survive in custom_exprs. */
		if (strcmp(builtin_operator_name(clause->eqop), "=") != 0 || IsA(key, Param))
			return NIL;
		exprs = lappend(exprs, key);
	}
	foreach (cell, pull_var_clause((Node *) list_make2(output->reltarget->exprs, having), flags))
	{
		if (IsA(lfirst(cell), Aggref))
			exprs = list_append_unique(exprs, lfirst(cell));
		else if (!IsA(lfirst(cell), Var))
			return NIL;
	}
	return exprs;
}

/* A LIMIT or OFFSET. False if its value is not known now. */
static bool
read_count(const Node *clause, int64 *count)
{
	const Const *constant = (const Const *) clause;

	if (!IsA(clause, Const) || constant->constisnull)
		return false;
	*count = DatumGetInt64(constant->constvalue);
	return *count >= 0 && *count <= MAX_TOP_GROUPS;
}

/*
 * The core keeps every group that ties with the last one, so any leading sort keys will do. The
 * plan's own Sort and Limit stay.
 */
static List *
plan_top(PlannerInfo *root, List *exprs, const ResultColumn *columns)
{
	const Query *query = root->parse;
	int64 limit;
	int64 offset = 0;
	List *top;
	ListCell *cell;

	if (query->limitCount == NULL || query->distinctClause != NIL || query->hasWindowFuncs ||
	    query->hasTargetSRFs || !read_count(query->limitCount, &limit) ||
	    (query->limitOffset != NULL && !read_count(query->limitOffset, &offset)))
		return NIL;
	top = list_make1_int((int) (limit + offset));
	foreach (cell, query->sortClause)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *expr = get_sortgroupclause_expr(clause, root->processed_tlist);
		const char *direction = builtin_operator_name(clause->sortop);
		bool descending = strcmp(direction, ">") == 0;
		int index = 0;

		while (index < list_length(exprs) && !equal(expr, list_nth(exprs, index)))
			index++;
		if (index == list_length(exprs) || !columns[index].sortable ||
		    (!descending && strcmp(direction, "<") != 0))
			break;
		top = list_concat(top, list_make3_int(index, descending, clause->nulls_first));
	}
	return list_length(top) > 1 ? top : NIL;
}

bool
plan_grouping(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *output, List *having,
              QueryBuilder *builder, Grouping *grouping)
{
	List *exprs = stage == UPPERREL_GROUP_AGG ? collect_results(root, output, having) : NIL;
	int num_keys = list_length(root->parse->groupClause);
	const ResultColumn *columns =
	    exprs != NIL ? builder_aggregation(builder, exprs, num_keys) : NULL;

	if (columns == NULL)
		return false;
	grouping->exprs = exprs;
	grouping->description =
	    list_make2(list_make1_int(num_keys), having == NIL ? plan_top(root, exprs, columns) : NIL);
	return true;
}
