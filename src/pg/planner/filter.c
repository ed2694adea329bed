#include "postgres.h"

#include "pg/history/as_of.h"
#include "pg/lake.h"
#include "pg/planner/filter.h"
#include "pg/planner/paths.h"

/* Why a condition stays in PostgreSQL, or NULL. `hidden` says that it could reveal a row. */
static const char *
find_obstacle(QueryBuilder *builder, Node *clause, bool overtakes, bool hidden)
{
	const cl_expr *expr;

	if (!lake_enable_pushdown)
		return "carbonlake.enable_pushdown is off";
	expr = builder_condition(builder, clause);
	if (expr == NULL)
		return builder_take_refusal(builder);
	if (hidden)
		return "a security condition must run first";
	if (overtakes && cl_expr_fallible(expr))
		return "a condition could fail on a row that an earlier one drops";
	return NULL;
}

SplitFilter
divide_filter(QueryBuilder *builder, List *restrictions)
{
	Index least_residual_level = PG_UINT32_MAX;
	SplitFilter split = {0};
	ListCell *cell;

	foreach (cell, restrictions)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);
		Node *clause = (Node *) info->clause;
		bool hidden = info->security_level > least_residual_level && !info->leakproof;
		const char *obstacle = as_of_is_mark(clause)
		                           ? NULL
		                           : find_obstacle(builder, clause, split.residual != NIL, hidden);
		Node *weaker;

		if (obstacle == NULL)
		{
			split.pushed = lappend(split.pushed, clause);
			continue;
		}
		weaker = lake_enable_pushdown && !hidden ? builder_weaken(builder, clause) : NULL;
		if (weaker != NULL)
			split.pushed = lappend(split.pushed, copyObject(weaker));
		split.residual = lappend(split.residual, clause);
		split.reasons = list_append_unique(split.reasons, makeString(pstrdup(obstacle)));
		least_residual_level = Min(least_residual_level, info->security_level);
	}
	return split;
}
