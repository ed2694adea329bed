#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "pg/lake.h"
#include "pg/scan/correlation.h"
#include "pg/scan/hosted_rows.h"

static bool
is_exec_param(Node *node)
{
	if (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC;
}

/* The operand of an equality that is a parameter, or -1. Hashable ones ignore time zones. */
static int
param_operand(Node *clause)
{
	OpExpr *op = (OpExpr *) clause;

	if (!IsA(clause, OpExpr) || strcmp(builtin_operator_name(op->opno), "=") != 0 ||
	    !op_hashjoinable(op->opno, exprType(linitial(op->args))))
		return -1;
	for (int i = 0; i < 2; i++)
	{
		if (is_exec_param(list_nth(op->args, i)) && contain_var_clause(list_nth(op->args, 1 - i)))
			return i;
	}
	return -1;
}

Correlation *
correlation_create(List *filter, int runs_allowed)
{
	Correlation *correlation = palloc0(sizeof(Correlation));
	ListCell *cell;

	correlation->runs_allowed = runs_allowed;
	foreach (cell, filter)
	{
		OpExpr *clause = lfirst(cell);
		int param = param_operand((Node *) clause);

		if (param < 0)
		{
			correlation->other_filter = lappend(correlation->other_filter, clause);
			continue;
		}
		correlation->equalities = lappend(correlation->equalities, clause);
		correlation->keys = lappend(correlation->keys, list_nth(clause->args, 1 - param));
		correlation->params = lappend(correlation->params, list_nth(clause->args, param));
	}
	return correlation->keys != NIL ? correlation : NULL;
}

bool
correlation_is_due(Correlation *correlation)
{
	return !correlation->grouped && !correlation->abandoned &&
	       ++correlation->runs > correlation->runs_allowed;
}

bool
correlation_add_keys(Correlation *correlation, QueryBuilder *builder)
{
	correlation->key_types = palloc(list_length(correlation->keys) * sizeof(cl_type));
	correlation->param_states = NIL;
	for (int i = 0; i < list_length(correlation->keys); i++)
	{
		const cl_expr *key = builder_expr(builder, list_nth(correlation->keys, i));
		Expr *param = list_nth(correlation->params, i);
		Oid collation = list_nth_node(OpExpr, correlation->equalities, i)->inputcollid;
		int output;

		if (key == NULL || !equality_is_exact(key, collation))
			return false;
		correlation->key_types[i] = cl_expr_type(key);
		if (!can_locate(&correlation->key_types[i], getBaseType(exprType((Node *) param))))
			return false;
		lake_check(cl_query_group_by(builder->query, key, &output));
		correlation->param_states =
		    lappend(correlation->param_states, ExecInitExprWithParams(param, NULL));
	}
	return true;
}

void
correlation_group(Correlation *correlation, QueryBuilder *builder, int num_outputs)
{
	cl_status status = cl_query_keep_groups(builder->query, list_length(correlation->keys),
	                                        num_outputs, &correlation->grouped);

	/* A failure may come from a row that the query never asks about. If not, it will come again. */
	lake_check(status == CL_CANCELLED ? status : CL_OK);
}

bool
correlation_seek(Correlation *correlation, QueryBuilder *builder)
{
	cl_value *keys = palloc(list_length(correlation->keys) * sizeof(cl_value));
	bool found;
	ListCell *cell;

	correlation->lookups++;
	foreach (cell, correlation->param_states)
	{
		int i = foreach_current_index(cell);
		Oid type = getBaseType(exprType(list_nth(correlation->params, i)));
		bool is_null;
		Datum datum = ExecEvalExpr(lfirst(cell), builder->node->ps_ExprContext, &is_null);

		if (is_null || !hosted_value(&correlation->key_types[i], type, datum, &keys[i]))
			return false;
	}
	lake_check(cl_query_seek(builder->query, keys, &found));
	return found;
}
