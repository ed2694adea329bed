/* Translates expression trees. Only PostgreSQL's own operators and functions are recognized. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/lake.h"
#include "pg/pushdown/builder.h"

/* Each takes the core a batch's worth of memory on every thread. */
#define MAX_NODES 20000

typedef struct SharedExpr
{
	Node *node;
	const cl_expr *expr;
} SharedExpr;

static const cl_expr *
call(QueryBuilder *builder, cl_op op, const cl_expr *const *args, int num_args)
{
	const cl_expr *result;

	for (int i = 0; i < num_args; i++)
	{
		if (args[i] == NULL)
			return NULL;
	}
	return builder_accepted(cl_expr_call(builder->query, op, args, num_args, &result)) ? result
	                                                                                   : NULL;
}

const cl_expr *
builder_call(QueryBuilder *builder, cl_op op, const cl_expr *first, const cl_expr *second)
{
	const cl_expr *args[] = {first, second};

	return call(builder, op, args, op == CL_OP_NOT || op == CL_OP_IS_NULL ? 1 : 2);
}

const cl_expr *
builder_cast(QueryBuilder *builder, const cl_expr *input, cl_type type)
{
	const cl_expr *result;

	if (input == NULL || !builder_accepted(cl_expr_cast(builder->query, input, &type, &result)))
		return NULL;
	return result;
}

/* For operators that always compute their first operand, but not always the others. */
static const cl_expr *
call_lazily(QueryBuilder *builder, cl_op op, List *operands)
{
	const cl_expr **args = palloc(list_length(operands) * sizeof(void *));
	bool was_guarded = builder->guarded;
	ListCell *cell;

	foreach (cell, operands)
	{
		args[foreach_current_index(cell)] = builder_expr(builder, lfirst(cell));
		builder->guarded = true;
	}
	builder->guarded = was_guarded;
	return call(builder, op, args, list_length(operands));
}

const cl_expr *
builder_nullness(QueryBuilder *builder, Node *node)
{
	const cl_expr *column = builder_var(builder, node);

	return column != NULL ? column : builder_expr(builder, node);
}

static const cl_expr *
translate_var(QueryBuilder *builder, const Var *var)
{
	cl_type type;

	if (!lake_exact_type(var->vartype, var->vartypmod, &type))
		return builder_refuse(builder, "type %s is not supported", format_type_be(var->vartype));
	return builder_var(builder, (Node *) var);
}

static const cl_expr *
translate_negation(QueryBuilder *builder, Node *operand)
{
	const cl_expr *input = builder_expr(builder, operand);
	cl_type type;

	if (input == NULL)
		return NULL;
	type = cl_expr_type(input);
	if (type.id == CL_DECIMAL)
		type = (cl_type){.id = CL_DECIMAL, .precision = 1};
	return builder_call(builder, CL_OP_MULTIPLY, input,
	                    builder_small_constant(builder, type, -1, false));
}

static const cl_expr *
translate_operator(QueryBuilder *builder, const OpExpr *op)
{
	static const char arithmetic[] = "+-*/%"; /* In the order of cl_op. */
	const char *name = builtin_operator_name(op->opno);
	const char *sign = strlen(name) == 1 ? strchr(arithmetic, name[0]) : NULL;

	if (list_length(op->args) == 1)
		return strcmp(name, "-") == 0 ? translate_negation(builder, linitial(op->args)) : NULL;
	if (strcmp(name, "~~") == 0 || strcmp(name, "!~~") == 0)
		return builder_like(builder, op, name[0] == '!');
	if (sign == NULL)
		return builder_comparison(builder, op, name);
	return builder_call(builder, (cl_op) (CL_OP_ADD + (sign - arithmetic)),
	                    builder_expr(builder, linitial(op->args)),
	                    builder_expr(builder, lsecond(op->args)));
}

static bool
parse_time_unit(Node *node, cl_time_unit *unit)
{
	static const int tokens[] = {
	    [CL_SECOND] = DTK_SECOND,   [CL_MINUTE] = DTK_MINUTE, [CL_HOUR] = DTK_HOUR,
	    [CL_DAY] = DTK_DAY,         [CL_WEEK] = DTK_WEEK,     [CL_MONTH] = DTK_MONTH,
	    [CL_QUARTER] = DTK_QUARTER, [CL_YEAR] = DTK_YEAR};
	char *name;
	int token;

	if (!IsA(node, Const) || ((Const *) node)->constisnull)
		return false;
	name = TextDatumGetCString(((Const *) node)->constvalue);
	if (DecodeUnits(0, downcase_truncate_identifier(name, (int) strlen(name), false), &token) !=
	    UNITS)
		return false;
	for (*unit = CL_SECOND; *unit <= CL_YEAR; (*unit)++)
	{
		if (tokens[*unit] == token)
			return true;
	}
	return false;
}

static const cl_expr *
translate_time_part(QueryBuilder *builder, const FuncExpr *function, bool extract)
{
	const cl_expr *input = builder_expr(builder, lsecond(function->args));
	const cl_expr *result;
	cl_time_unit unit;

	if (input == NULL || !parse_time_unit(linitial(function->args), &unit) ||
	    !builder_accepted(cl_expr_time_part(builder->query, input, unit, extract, &result)))
		return NULL;
	return result;
}

static const cl_expr *
translate_cast(QueryBuilder *builder, const FuncExpr *function)
{
	cl_type type = {.id = CL_DECIMAL};
	Oid cast_function;

	if (list_length(function->args) != 1 || function->funcid >= FirstGenbkiObjectId ||
	    (function->funcresulttype != NUMERICOID &&
	     !lake_exact_type(function->funcresulttype, -1, &type)))
		return NULL;
	if (find_coercion_pathway(function->funcresulttype, exprType(linitial(function->args)),
	                          COERCION_EXPLICIT, &cast_function) != COERCION_PATH_FUNC ||
	    cast_function != function->funcid)
		return NULL;
	return builder_cast(builder, builder_expr(builder, linitial(function->args)), type);
}

static const cl_expr *
translate_function(QueryBuilder *builder, const FuncExpr *function)
{
	switch (function->funcid)
	{
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			return translate_time_part(builder, function, false);
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
			return translate_time_part(builder, function, true);
		case F_DATE_PART_TEXT_TIMESTAMP:
			return builder_cast(builder, translate_time_part(builder, function, true),
			                    (cl_type){.id = CL_DOUBLE});
		default:
			return translate_cast(builder, function);
	}
}

static const cl_expr *
translate_null_test(QueryBuilder *builder, const NullTest *test)
{
	const cl_expr *input = test->argisrow ? NULL : builder_nullness(builder, (Node *) test->arg);
	const cl_expr *is_null = builder_call(builder, CL_OP_IS_NULL, input, NULL);

	return test->nulltesttype == IS_NULL ? is_null
	                                     : builder_call(builder, CL_OP_NOT, is_null, NULL);
}

static const cl_expr *
translate_boolean_test(QueryBuilder *builder, const BooleanTest *test)
{
	BoolTestType type = test->booltesttype;
	const cl_expr *input = builder_expr(builder, (Node *) test->arg);
	const cl_expr *fails = builder_call(builder, CL_OP_IS_NULL, input, NULL);

	if (type == IS_TRUE || type == IS_NOT_TRUE)
		input = builder_call(builder, CL_OP_NOT, input, NULL);
	if (type != IS_UNKNOWN && type != IS_NOT_UNKNOWN)
		fails = builder_call(builder, CL_OP_OR, fails, input);
	if (type == IS_TRUE || type == IS_FALSE || type == IS_NOT_UNKNOWN)
		return builder_call(builder, CL_OP_NOT, fails, NULL);
	return fails;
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
translate_coalesce(QueryBuilder *builder, const CoalesceExpr *expr)
{
	List *operands = NIL;

	for (int i = 0; i < list_length(expr->args) - 1; i++)
	{
		NullTest *present = makeNode(NullTest);

		present->arg = list_nth(expr->args, i);
		present->nulltesttype = IS_NOT_NULL;
		operands = lappend(lappend(operands, present), present->arg);
	}
	return call_lazily(builder, CL_OP_CASE, lappend(operands, llast(expr->args)));
}

static const cl_expr *
translate_relabel(QueryBuilder *builder, const RelabelType *relabel)
{
	cl_type type;

	/* The likes of char(n) and oid have operators of their own. */
	if (getBaseType(relabel->resulttype) != NUMERICOID &&
	    !lake_exact_type(relabel->resulttype, -1, &type))
		return NULL;
	return builder_expr(builder, (Node *) relabel->arg);
}

static const cl_expr *
translate_node(QueryBuilder *builder, Node *node)
{
	static const cl_op connectives[] = {
	    [AND_EXPR] = CL_OP_AND, [OR_EXPR] = CL_OP_OR, [NOT_EXPR] = CL_OP_NOT};

	switch (nodeTag(node))
	{
		case T_Var:
			return translate_var(builder, (Var *) node);
		case T_RelabelType:
			return translate_relabel(builder, (RelabelType *) node);
		case T_OpExpr:
			return translate_operator(builder, (OpExpr *) node);
		case T_ScalarArrayOpExpr:
			return builder_in_list(builder, (ScalarArrayOpExpr *) node);
		case T_FuncExpr:
			return translate_function(builder, (FuncExpr *) node);
		case T_BoolExpr:
			return call_lazily(builder, connectives[((BoolExpr *) node)->boolop],
			                   ((BoolExpr *) node)->args);
		case T_NullTest:
			return translate_null_test(builder, (NullTest *) node);
		case T_BooleanTest:
			return translate_boolean_test(builder, (BooleanTest *) node);
		case T_CaseExpr:
			return translate_case(builder, (CaseExpr *) node);
		case T_CaseTestExpr:
			return builder->case_operand ? builder_expr(builder, builder->case_operand) : NULL;
		case T_CoalesceExpr:
			return translate_coalesce(builder, (CoalesceExpr *) node);
		default:
			return NULL;
	}
}

const cl_expr *
builder_expr(QueryBuilder *builder, Node *node)
{
	double copies = builder->copies;
	const cl_expr *result;

	check_stack_depth();
	builder->num_nodes += copies;
	if (builder->num_nodes > MAX_NODES)
		return NULL;
	result = builder_is_constant(builder, node) ? builder_constant(builder, node) : NULL;
	if (result != NULL)
		return result;

	/* Its operand is translated once but computed up to four times, so nesting multiplies the work.
	 */
	if (IsA(node, BooleanTest))
		builder->copies *= 4;
	result = translate_node(builder, node);
	builder->copies = copies;
	return result;
}

const cl_expr *
builder_condition(QueryBuilder *builder, Node *clause)
{
	const cl_expr *condition;

	builder->refusal = NULL;
	condition = builder_expr(builder, clause);

	/* A clause without columns may be there to guard the parameters of those after it. */
	builder->guarded |= builder_is_constant(builder, clause);
	return condition;
}

const cl_expr *
builder_shared_expr(QueryBuilder *builder, Node *node)
{
	SharedExpr *shared;
	ListCell *cell;

	foreach (cell, builder->shared)
	{
		shared = lfirst(cell);
		if (equal(shared->node, node))
			return shared->expr;
	}
	shared = palloc(sizeof(SharedExpr));
	shared->node = node;
	shared->expr = builder_expr(builder, node);
	builder->shared = lappend(builder->shared, shared);
	return shared->expr;
}
