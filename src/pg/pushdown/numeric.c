/* Arithmetic, functions of numbers, and casts among them. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/regproc.h"

#include "pg/lake.h"
#include "pg/pushdown/numeric.h"
#include "pg/pushdown/translate.h"

static const cl_expr *
translate_negation(QueryBuilder *builder, Node *operand)
{
	const cl_expr *input = translate_expr(builder, operand);
	cl_type type;

	if (input == NULL)
		return NULL;
	type = cl_expr_type(input);
	if (type.id == CL_DECIMAL)
		type = (cl_type){.id = CL_DECIMAL, .precision = 1};
	return builder_call(builder, CL_OP_MULTIPLY, input,
	                    builder_small_constant(builder, type, -1, false));
}

const cl_expr *
translate_arithmetic(QueryBuilder *builder, const OpExpr *op)
{
	static const char signs[] = "+-*/%"; /* In the order of cl_op. */
	const char *name = builtin_operator_name(op->opno);
	const char *sign = strlen(name) == 1 ? strchr(signs, name[0]) : NULL;

	if (sign == NULL || op->opresulttype == INTERVALOID)
		return builder_refuse(builder, "operator %s is not supported", format_operator(op->opno));
	if (list_length(op->args) == 2)
		return translate_plain_call(builder, &(SqlCall){.args = op->args},
		                            CL_OP_ADD + (int) (sign - signs));
	return (*sign == '-' ? translate_negation : translate_expr)(builder, linitial(op->args));
}

static bool
is_cast(const FuncExpr *function)
{
	Oid cast_function;

	return list_length(function->args) == 1 && function->funcid < FirstGenbkiObjectId &&
	       find_coercion_pathway(function->funcresulttype, exprType(linitial(function->args)),
	                             COERCION_EXPLICIT, &cast_function) == COERCION_PATH_FUNC &&
	       cast_function == function->funcid;
}

const cl_expr *
translate_number_cast(QueryBuilder *builder, const FuncExpr *function)
{
	cl_type type = {.id = CL_DECIMAL};

	if (!is_cast(function) || (function->funcresulttype != NUMERICOID &&
	                           !lake_exact_type(function->funcresulttype, -1, &type)))
		return builder_refuse(builder, "function %s is not supported",
		                      format_procedure(function->funcid));
	return builder_cast(builder, translate_expr(builder, linitial(function->args)), type);
}

static const cl_expr *
translate_precision_cast(QueryBuilder *builder, const SqlCall *call, int variant)
{
	cl_type type;
	Datum typmod;

	if (!read_literal(builder, lsecond(call->args), "a numeric's precision", &typmod))
		return NULL;
	if (!lake_exact_type(NUMERICOID, DatumGetInt32(typmod), &type))
		return builder_refuse(builder, "type %s is not supported",
		                      format_type_with_typemod(NUMERICOID, DatumGetInt32(typmod)));
	return builder_cast(builder, translate_arg(builder, call, 0), type);
}

static const cl_expr *
translate_boolean_cast(QueryBuilder *builder, const SqlCall *call, int variant)
{
	return negate_if(builder, true,
	                 builder_call(builder, CL_OP_EQUAL, translate_arg(builder, call, 0),
	                              make_integer(builder, 0)));
}

const Translation number_functions[] = {
    {F_ABS_INT2, translate_plain_call, CL_OP_ABS},
    {F_ABS_INT4, translate_plain_call, CL_OP_ABS},
    {F_ABS_INT8, translate_plain_call, CL_OP_ABS},
    {F_ABS_FLOAT4, translate_plain_call, CL_OP_ABS},
    {F_ABS_FLOAT8, translate_plain_call, CL_OP_ABS},
    {F_ABS_NUMERIC, translate_plain_call, CL_OP_ABS},
    {F_MOD_INT2_INT2, translate_plain_call, CL_OP_MODULO},
    {F_MOD_INT4_INT4, translate_plain_call, CL_OP_MODULO},
    {F_MOD_INT8_INT8, translate_plain_call, CL_OP_MODULO},
    {F_MOD_NUMERIC_NUMERIC, translate_plain_call, CL_OP_MODULO},
    {F_SIGN_FLOAT8, translate_plain_call, CL_OP_SIGN},
    {F_SIGN_NUMERIC, translate_plain_call, CL_OP_SIGN},
    {F_ROUND_FLOAT8, translate_plain_call, CL_OP_ROUND},
    {F_ROUND_NUMERIC, translate_plain_call, CL_OP_ROUND},
    {F_ROUND_NUMERIC_INT4, translate_plain_call, CL_OP_ROUND},
    {F_TRUNC_FLOAT8, translate_plain_call, CL_OP_TRUNC},
    {F_TRUNC_NUMERIC, translate_plain_call, CL_OP_TRUNC},
    {F_TRUNC_NUMERIC_INT4, translate_plain_call, CL_OP_TRUNC},
    {F_FLOOR_FLOAT8, translate_plain_call, CL_OP_FLOOR},
    {F_FLOOR_NUMERIC, translate_plain_call, CL_OP_FLOOR},
    {F_CEIL_FLOAT8, translate_plain_call, CL_OP_CEIL},
    {F_CEIL_NUMERIC, translate_plain_call, CL_OP_CEIL},
    {F_CEILING_FLOAT8, translate_plain_call, CL_OP_CEIL},
    {F_CEILING_NUMERIC, translate_plain_call, CL_OP_CEIL},
    {F_NUMERIC_NUMERIC_INT4, translate_precision_cast},
    {F_BOOL_INT4, translate_boolean_cast},
    {InvalidOid},
};

bool
builder_numeric(QueryBuilder *builder, Node *node, NumericParts *parts)
{
	const cl_expr *number = translate_shared(builder, node);

	if (number == NULL)
		return false;
	*parts = (NumericParts){.low = number};
	if (cl_expr_scale_varies(number) || cl_expr_type(number).precision > MAX_DECIMAL_DIGITS)
		lake_check(cl_expr_numeric_parts(builder->query, number, parts));
	return true;
}

Datum
numeric_from_parts(Datum low_sum, Datum high_sum, int scale, int display_scale)
{
	Datum last_digit = DirectFunctionCall3(numeric_in, CStringGetDatum(psprintf("1e-%d", scale)),
	                                       ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	Datum sum = low_sum;

	if (high_sum != (Datum) 0)
		sum = DirectFunctionCall2(numeric_add, sum,
		                          DirectFunctionCall2(numeric_mul, high_sum,
		                                              numeric_from_unscaled((int128) 1 << 126, 0)));
	return DirectFunctionCall2(numeric_round, DirectFunctionCall2(numeric_mul, sum, last_digit),
	                           Int32GetDatum(display_scale));
}
