/* Connectives, tests for NULL and for truth, and the expressions that choose among operands. */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "pg/pushdown/translate.h"

/* For operators that always compute their first operand, but not always the others. */
static const cl_expr *
call_lazily(QueryBuilder *builder, cl_op op, List *operands)
{
	const cl_expr **args = palloc(list_length(operands) * sizeof(void *));
	bool was_guarded = builder->guarded;
	ListCell *cell;

	foreach (cell, operands)
	{
		args[foreach_current_index(cell)] = translate_expr(builder, lfirst(cell));
		builder->guarded = true;
	}
	builder->guarded = was_guarded;
	return make_call(builder, op, args, list_length(operands));
}

/* Takes a constant of any type. */
static const cl_expr *
test_for_null(QueryBuilder *builder, Node *node)
{
	bool is_null = false;
	Datum datum;

	if (!is_scan_constant(builder, node))
		return builder_call(builder, CL_OP_IS_NULL, builder_nullness(builder, node), NULL);
	builder_evaluate(builder, node, &datum, &is_null);
	return make_boolean(builder, is_null, false);
}

static const cl_expr *
translate_null_test(QueryBuilder *builder, const NullTest *test)
{
	if (test->argisrow)
		return builder_refuse(builder, "IS NULL of a whole row is not supported");
	return negate_if(builder, test->nulltesttype == IS_NOT_NULL,
	                 test_for_null(builder, (Node *) test->arg));
}

static const cl_expr *
translate_boolean_test(QueryBuilder *builder, const BooleanTest *test)
{
	BoolTestType type = test->booltesttype;
	const cl_expr *input = translate_expr(builder, (Node *) test->arg);
	const cl_expr *fails = builder_call(builder, CL_OP_IS_NULL, input, NULL);

	input = negate_if(builder, type == IS_TRUE || type == IS_NOT_TRUE, input);
	if (type != IS_UNKNOWN && type != IS_NOT_UNKNOWN)
		fails = builder_call(builder, CL_OP_OR, fails, input);
	return negate_if(builder, type == IS_TRUE || type == IS_FALSE || type == IS_NOT_UNKNOWN, fails);
}

/* Built from tests that bounds can judge, so that it skips data. */
static const cl_expr *
translate_distinct(QueryBuilder *builder, const DistinctExpr *distinct)
{
	const cl_expr *equal = translate_comparison(builder, distinct);
	const cl_expr *left_null = test_for_null(builder, linitial(distinct->args));
	const cl_expr *right_null = test_for_null(builder, lsecond(distinct->args));
	const cl_expr *same[] = {equal, negate_if(builder, true, left_null),
	                         negate_if(builder, true, right_null)};

	return negate_if(builder, true,
	                 builder_call(builder, CL_OP_OR,
	                              make_call(builder, CL_OP_AND, same, lengthof(same)),
	                              builder_call(builder, CL_OP_AND, left_null, right_null)));
}

static const cl_expr *
translate_nullif(QueryBuilder *builder, const NullIfExpr *nullif)
{
	const cl_expr *args[3];

	args[0] = translate_comparison(builder, nullif);
	args[2] = args[0] != NULL ? translate_expr(builder, linitial(nullif->args)) : NULL;
	if (args[2] == NULL)
		return NULL;
	args[1] = builder_small_constant(builder, cl_expr_type(args[2]), 0, true);
	return make_call(builder, CL_OP_CASE, args, lengthof(args));
}

static const cl_expr *
translate_case(QueryBuilder *builder, const CaseExpr *expr)
{
	Node *outer_operand = builder->case_operand;
	const cl_expr *result;
	List *operands = NIL;
	ListCell *cell;

	foreach (cell, expr->args)
	{
		CaseWhen *when = lfirst_node(CaseWhen, cell);

		operands = lappend(lappend(operands, when->expr), when->result);
	}
	builder->case_operand = (Node *) expr->arg;
	result = call_lazily(builder, CL_OP_CASE, lappend(operands, expr->defresult));
	builder->case_operand = outer_operand;
	return result;
}

static const cl_expr *
translate_extreme(QueryBuilder *builder, const MinMaxExpr *expr)
{
	const cl_expr *result =
	    translate_plain_call(builder, &(SqlCall){.args = expr->args},
	                         expr->op == IS_GREATEST ? CL_OP_GREATEST : CL_OP_LEAST);

	return check_collation(builder, result, expr->inputcollid, true) ? result : NULL;
}

const cl_expr *
translate_conditional(QueryBuilder *builder, Node *node)
{
	static const cl_op connectives[] = {
	    [AND_EXPR] = CL_OP_AND, [OR_EXPR] = CL_OP_OR, [NOT_EXPR] = CL_OP_NOT};

	switch (nodeTag(node))
	{
		case T_BoolExpr:
			return call_lazily(builder, connectives[((BoolExpr *) node)->boolop],
			                   ((BoolExpr *) node)->args);
		case T_NullTest:
			return translate_null_test(builder, (NullTest *) node);
		case T_BooleanTest:
			return translate_boolean_test(builder, (BooleanTest *) node);
		case T_DistinctExpr:
			return translate_distinct(builder, (DistinctExpr *) node);
		case T_NullIfExpr:
			return translate_nullif(builder, (NullIfExpr *) node);
		case T_CaseExpr:
			return translate_case(builder, (CaseExpr *) node);
		case T_CaseTestExpr:
			return builder->case_operand ? translate_expr(builder, builder->case_operand) : NULL;
		case T_CoalesceExpr:
			return call_lazily(builder, CL_OP_COALESCE, ((CoalesceExpr *) node)->args);
		case T_MinMaxExpr:
			return translate_extreme(builder, (MinMaxExpr *) node);
		default:
			return builder_refuse(builder, "this kind of expression is not supported");
	}
}
