/* Translates expression trees. Only PostgreSQL's own operators and functions are recognized. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "pg/lake.h"
#include "pg/pushdown/translate.h"

/* Each takes the core a batch's worth of memory on every thread. */
#define MAX_NODES 20000

/* Each node is looked for among these, so they are kept few. */
#define MAX_SHARED_PARTS 200

typedef struct KnownExpr
{
	Node *node;
	const cl_expr *expr;
} KnownExpr;

static List *
remember(List *known, Node *node, const cl_expr *expr)
{
	KnownExpr *entry = palloc(sizeof(KnownExpr));

	*entry = (KnownExpr){.node = node, .expr = expr};
	return lappend(known, entry);
}

static const cl_expr *
recall(const List *known, const Node *node)
{
	ListCell *cell;

	foreach (cell, known)
	{
		const KnownExpr *entry = lfirst(cell);

		if (equal(entry->node, node))
			return entry->expr;
	}
	return NULL;
}

void
builder_substitute(QueryBuilder *builder, Node *node, const cl_expr *expr)
{
	builder->substitutes = remember(builder->substitutes, node, expr);
	builder->shared = NIL;
}

const cl_expr *
make_call(QueryBuilder *builder, cl_op op, const cl_expr *const *args, int num_args)
{
	const cl_expr *result = NULL;

	for (int i = 0; i < num_args; i++)
	{
		if (args[i] == NULL)
			return NULL;
	}
	builder_check(builder, cl_expr_call(builder->query, op, args, num_args, &result));
	return result;
}

const cl_expr *
builder_call(QueryBuilder *builder, cl_op op, const cl_expr *first, const cl_expr *second)
{
	const cl_expr *args[] = {first, second};
	bool unary =
	    op == CL_OP_NOT || op == CL_OP_IS_NULL || op == CL_OP_MIDNIGHT || op == CL_OP_TRIM_PADDING;

	return make_call(builder, op, args, unary ? 1 : 2);
}

const cl_expr *
builder_cast(QueryBuilder *builder, const cl_expr *input, cl_type type)
{
	const cl_expr *result = NULL;

	if (input != NULL)
		builder_check(builder, cl_expr_cast(builder->query, input, &type, &result));
	return result;
}

const cl_expr *
translate_plain_call(QueryBuilder *builder, const SqlCall *call, int op)
{
	const cl_expr **args = palloc(list_length(call->args) * sizeof(void *));

	for (int i = 0; i < list_length(call->args); i++)
		args[i] = translate_arg(builder, call, i);
	return make_call(builder, (cl_op) op, args, list_length(call->args));
}

bool
is_scan_constant(const QueryBuilder *builder, Node *node)
{
	return builder_is_constant(builder, node) &&
	       !(builder->only_substitutes && contain_agg_clause(node));
}

bool
read_literal(QueryBuilder *builder, Node *node, const char *what, Datum *value)
{
	if (!IsA(node, Const) || ((Const *) node)->constisnull)
		return builder_refuse(builder, "%s is not a literal", what) != NULL;
	*value = ((Const *) node)->constvalue;
	return true;
}

const cl_expr *
translate_stored(QueryBuilder *builder, Node *node)
{
	const cl_expr *substitute = recall(builder->substitutes, node);

	return substitute != NULL || builder->only_substitutes ? substitute
	                                                       : builder_var(builder, node);
}

const cl_expr *
builder_nullness(QueryBuilder *builder, Node *node)
{
	const cl_expr *column = translate_stored(builder, node);

	return column != NULL ? column : translate_expr(builder, node);
}

static const cl_expr *
refuse_type(QueryBuilder *builder, Oid type)
{
	if (getBaseType(type) == NUMERICOID)
		return builder_refuse(builder, "a numeric has no declared precision of up to 38 digits");
	return builder_refuse(builder, "type %s is not supported", format_type_be(type));
}

static const cl_expr *
translate_var(QueryBuilder *builder, Var *var)
{
	cl_type type;

	if (getBaseType(var->vartype) == BPCHAROID)
		return builder_call(builder, CL_OP_TRIM_PADDING, translate_stored(builder, (Node *) var),
		                    NULL);
	if (!lake_exact_type(var->vartype, var->vartypmod, &type))
		return refuse_type(builder, var->vartype);
	return translate_stored(builder, (Node *) var);
}

static const cl_expr *
translate_relabel(QueryBuilder *builder, const RelabelType *relabel)
{
	Oid base = getBaseType(relabel->resulttype);
	Node *arg = (Node *) relabel->arg;
	cl_type type;

	if (base == BPCHAROID)
		return builder_call(builder, CL_OP_TRIM_PADDING, translate_expr(builder, arg), NULL);

	/* The likes of oid have operators of their own. */
	if (base != NUMERICOID && !lake_exact_type(base, -1, &type))
		return refuse_type(builder, base);
	return translate_padded(builder, arg);
}

static const Translation *
find_translation(const Translation *list, Oid function)
{
	for (; OidIsValid(list->function); list++)
	{
		if (list->function == function)
			return list;
	}
	return NULL;
}

/* False if the function is not one that the core has. */
static bool
translate_call(QueryBuilder *builder, SqlCall call, const cl_expr **result)
{
	static const Translation *const lists[] = {number_functions, text_functions, like_functions,
	                                           time_functions};

	for (size_t i = 0; i < lengthof(lists); i++)
	{
		const Translation *found = find_translation(lists[i], call.function);

		if (found != NULL)
		{
			*result = found->translate(builder, &call, found->variant);
			return true;
		}
	}
	return false;
}

static const cl_expr *
translate_operator(QueryBuilder *builder, const OpExpr *op)
{
	const cl_expr *result;

	if (translate_call(builder, (SqlCall){get_opcode(op->opno), op->args, op->inputcollid},
	                   &result))
		return result;
	if (is_comparison(builtin_operator_name(op->opno)))
		return translate_comparison(builder, op);
	return translate_arithmetic(builder, op);
}

static const cl_expr *
translate_function(QueryBuilder *builder, const FuncExpr *function)
{
	SqlCall call = {function->funcid, function->args, function->inputcollid};
	const cl_expr *result;

	if (function->funcvariadic && list_length(function->args) == 1 &&
	    type_is_array(exprType(linitial(function->args))))
		return builder_refuse(builder, "VARIADIC is not supported");
	return translate_call(builder, call, &result) ? result
	                                              : translate_number_cast(builder, function);
}

static const cl_expr *
translate_array_operator(QueryBuilder *builder, const ScalarArrayOpExpr *op)
{
	const Translation *like = find_translation(like_functions, get_opcode(op->opno));

	return like != NULL ? translate_like_list(builder, op, like->variant)
	                    : translate_in_list(builder, op);
}

static const cl_expr *
translate_node(QueryBuilder *builder, Node *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return translate_var(builder, (Var *) node);
		case T_RelabelType:
			return translate_relabel(builder, (RelabelType *) node);
		case T_CoerceViaIO:
			return translate_io_cast(builder, (CoerceViaIO *) node);
		case T_OpExpr:
			return translate_operator(builder, (OpExpr *) node);
		case T_ScalarArrayOpExpr:
			return translate_array_operator(builder, (ScalarArrayOpExpr *) node);
		case T_FuncExpr:
			return translate_function(builder, (FuncExpr *) node);
		case T_Const:
			return builder_refuse(builder, "a constant of type %s is not supported here",
			                      format_type_be(exprType(node)));
		case T_Param:
			return builder_refuse(builder, "a parameter of type %s is not supported here",
			                      format_type_be(exprType(node)));
		case T_SubPlan:
		case T_AlternativeSubPlan:
			return builder_refuse(builder, "a subquery would run for each row");
		default:
			return translate_conditional(builder, node);
	}
}

const cl_expr *
translate_expr(QueryBuilder *builder, Node *node)
{
	/* What a CaseTestExpr stands for depends on where it is. */
	bool shares = builder->sharing && builder->case_operand == NULL;
	const cl_expr *result = recall(builder->substitutes, node);

	check_stack_depth();
	if (result == NULL && shares)
		result = recall(builder->shared, node);
	if (result != NULL)
		return result;

	/* The values of parameters change the counts a little, so only the planner looks at them. */
	if (++builder->num_nodes <= MAX_NODES || builder->root == NULL)
	{
		result = is_scan_constant(builder, node) ? builder_constant(builder, node) : NULL;
		if (result == NULL)
			result = translate_node(builder, node);
		if (result == NULL)
			return NULL;
	}
	if (result == NULL || (builder->root != NULL && cl_expr_size(result) > MAX_NODES))
		return builder_refuse(builder, "the expressions have over %d parts", MAX_NODES);
	if (shares && list_length(builder->shared) < MAX_SHARED_PARTS)
		builder->shared = remember(builder->shared, node, result);
	return result;
}

const cl_expr *
translate_shared(QueryBuilder *builder, Node *node)
{
	const cl_expr *result;

	builder->sharing = true;
	result = translate_expr(builder, node);
	builder->sharing = false;
	return result;
}

/* Refuses a value that does not tell all that PostgreSQL would show. */
static const cl_expr *
if_complete(QueryBuilder *builder, Node *node, const cl_expr *expr)
{
	if (expr == NULL)
		return NULL;
	if (cl_expr_scale_varies(expr))
		return builder_refuse(builder, "the scale of a numeric varies by row");
	if (cl_expr_type(expr).precision > MAX_DECIMAL_DIGITS)
		return builder_refuse(builder, "a numeric could have over %d digits", MAX_DECIMAL_DIGITS);
	if (getBaseType(exprType(node)) == BPCHAROID && exprTypmod(node) < 0)
		return builder_refuse(builder, "a value of type character has no declared length");
	return expr;
}

const cl_expr *
builder_expr(QueryBuilder *builder, Node *node)
{
	return if_complete(builder, node, translate_expr(builder, node));
}

const cl_expr *
builder_shared_expr(QueryBuilder *builder, Node *node)
{
	return if_complete(builder, node, translate_shared(builder, node));
}

const cl_expr *
builder_condition(QueryBuilder *builder, Node *clause)
{
	const cl_expr *condition;

	builder->refusal = NULL;
	condition = translate_expr(builder, clause);

	/* A clause without columns may be there to guard the parameters of those after it. */
	builder->guarded |= is_scan_constant(builder, clause);
	return condition;
}
