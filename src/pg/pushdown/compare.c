/* Comparisons and IN lists. Those with a constant take the forms that the core prunes by. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "pg/lake.h"
#include "pg/pushdown/translate.h"

/* A comparison is the set of orders that pass it. */
#define LESS 1
#define EQUAL 2
#define GREATER 4

const char *
builtin_operator_name(Oid opno)
{
	return OidIsValid(opno) && opno < FirstGenbkiObjectId ? get_opname(opno) : "";
}

static int
passing_orders(const char *name)
{
	static const char *const names[] = {
	    [LESS] = "<",          [EQUAL] = "=",           [GREATER] = ">",
	    [LESS | EQUAL] = "<=", [LESS | GREATER] = "<>", [GREATER | EQUAL] = ">="};

	for (int orders = LESS; orders < (int) lengthof(names); orders++)
	{
		if (strcmp(name, names[orders]) == 0)
			return orders;
	}
	return 0;
}

bool
is_comparison(const char *name)
{
	return passing_orders(name) != 0;
}

/* Stands for a test whose constant the planner does not know, and is as fallible as the test. */
static const cl_expr *
unknown_test(QueryBuilder *builder, const cl_expr *input)
{
	return builder_call(builder, CL_OP_IS_NULL, input, NULL);
}

static const cl_expr *
compare_with_constant(QueryBuilder *builder, const cl_expr *input, int orders, Node *constant)
{
	cl_type type = cl_expr_type(input);
	Oid constant_type = getBaseType(exprType(constant));
	bool negate = orders == (LESS | GREATER);
	const cl_expr *result;
	cl_bound low;
	cl_bound high;
	Datum datum;
	bool is_null;
	bool equal;

	if (!builder_evaluate(builder, constant, &datum, &is_null))
		return unknown_test(builder, input);
	if (is_null)
		return make_boolean(builder, false, true);

	/* A constant that the input cannot equal lies just above the value found. */
	orders = negate ? EQUAL : orders;
	equal = locate_constant(&type, constant_type, datum, &low.value);
	high.value = low.value;
	low.inclusive = equal && (orders & EQUAL);
	high.inclusive = !equal || (orders & EQUAL);
	lake_check(cl_expr_range(builder->query, input, orders & LESS ? NULL : &low,
	                         orders & GREATER ? NULL : &high, &result));
	return negate_if(builder, negate, result);
}

static const cl_expr *
compare_expressions(QueryBuilder *builder, const cl_expr *left, int orders, const cl_expr *right)
{
	bool negate = (orders & (orders - 1)) != 0;

	if (negate)
		orders ^= LESS | EQUAL | GREATER;
	return negate_if(
	    builder, negate,
	    orders == GREATER
	        ? builder_call(builder, CL_OP_LESS, right, left)
	        : builder_call(builder, orders == LESS ? CL_OP_LESS : CL_OP_EQUAL, left, right));
}

static Oid
base_type(Node *node)
{
	return getBaseType(exprType(node));
}

/* A constant of any other type of moment can be placed among the values as they are. */
static const cl_expr *
prepare_for_constants(QueryBuilder *builder, const cl_expr *input, Oid type)
{
	return type == TIMESTAMPTZOID ? promote_moment(builder, input, type) : input;
}

const cl_expr *
translate_comparison(QueryBuilder *builder, const OpExpr *op)
{
	int orders = passing_orders(builtin_operator_name(op->opno));
	bool ordered = orders != EQUAL && orders != (LESS | GREATER);
	Node *left = linitial(op->args);
	Node *right = llast(op->args);
	const cl_expr *input;
	cl_type type;

	if (orders == 0)
		return builder_refuse(builder, "operator %s is not supported", format_operator(op->opno));
	if (base_type(left) == INTERVALOID)
		return compare_expressions(builder, translate_seconds(builder, left), orders,
		                           translate_seconds(builder, right));
	if (is_scan_constant(builder, left))
	{
		left = right;
		right = linitial(op->args);
		orders ^= ordered ? LESS | GREATER : 0;
	}
	input = prepare_for_constants(builder, translate_expr(builder, left), base_type(right));
	if (!check_collation(builder, input, op->inputcollid, ordered))
		return NULL;
	type = cl_expr_type(input);
	if (is_scan_constant(builder, right) && can_locate(&type, base_type(right)))
		return compare_with_constant(builder, input, orders, right);
	return compare_expressions(
	    builder, promote_moment(builder, input, base_type(right)), orders,
	    promote_moment(builder, translate_expr(builder, right), base_type(left)));
}

static const cl_expr *
match_array(QueryBuilder *builder, const cl_expr *input, Oid element_type, ArrayType *array)
{
	cl_type type = cl_expr_type(input);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	cl_bound *items = palloc_extended(count * sizeof(cl_bound), MCXT_ALLOC_HUGE);
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	const cl_expr *result;
	int num_items = 0;
	Datum datum;
	bool is_null;

	/* Nothing is in an empty list, not even NULL. */
	if (count == 0)
		return make_boolean(builder, false, false);
	while (array_iterate(iterator, &datum, &is_null))
	{
		if (!is_null && locate_constant(&type, element_type, datum, &items[num_items].value))
			num_items++;
	}
	lake_check(cl_expr_in(builder->query, input, items, num_items, &result));
	if (array_contains_nulls(array))
		result = builder_call(builder, CL_OP_OR, result, make_boolean(builder, false, true));
	return result;
}

const cl_expr *
translate_in_list(QueryBuilder *builder, const ScalarArrayOpExpr *op)
{
	Node *array = lsecond(op->args);
	Oid element_type = getBaseType(get_base_element_type(exprType(array)));
	const cl_expr *input =
	    prepare_for_constants(builder, translate_expr(builder, linitial(op->args)), element_type);
	cl_type type;
	Datum datum;
	bool is_null;

	if (strcmp(builtin_operator_name(op->opno), op->useOr ? "=" : "<>") != 0)
		return builder_refuse(builder, "operator %s is not supported with %s",
		                      format_operator(op->opno), op->useOr ? "ANY" : "ALL");
	if (!check_collation(builder, input, op->inputcollid, false))
		return NULL;
	if (!is_scan_constant(builder, array))
		return builder_refuse(builder, "a list varies by row");
	type = cl_expr_type(input);
	if (!can_locate(&type, element_type))
		return builder_refuse(builder, "this list of %s is not supported",
		                      format_type_be(element_type));
	if (!builder_evaluate(builder, array, &datum, &is_null))
		return unknown_test(builder, input);
	if (is_null)
		return make_boolean(builder, false, true);
	return negate_if(builder, !op->useOr,
	                 match_array(builder, input, element_type, DatumGetArrayTypeP(datum)));
}
