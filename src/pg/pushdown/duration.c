/* Intervals, for which the core has no type: literals, and differences of timestamps. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "pg/lake.h"
#include "pg/pushdown/translate.h"

#define MICROS_DIGITS 6

bool
read_interval(QueryBuilder *builder, Node *node, cl_interval *out)
{
	const Interval *interval;
	Datum datum;

	if (!read_literal(builder, node, "an interval", &datum))
		return false;
	interval = DatumGetIntervalP(datum);
	*out = (cl_interval){interval->month, interval->day, interval->time};

	/* Infinite intervals have these values. */
	if (interval->time != PG_INT64_MIN && interval->time != PG_INT64_MAX)
		return true;
	builder_refuse(builder, "an infinite interval is not supported");
	return false;
}

bool
translate_multiple(QueryBuilder *builder, Node *node, cl_interval *out, const cl_expr **count)
{
	const OpExpr *op = (OpExpr *) node;
	Oid function = IsA(node, OpExpr) ? get_opcode(op->opno) : InvalidOid;
	int factor = function == F_INTERVAL_MUL ? 1 : 0;
	const FuncExpr *cast;

	*count = NULL;
	if (function != F_INTERVAL_MUL && function != F_MUL_D_INTERVAL)
		return read_interval(builder, node, out);
	cast = list_nth(op->args, factor);
	if (IsA(cast, FuncExpr) && (cast->funcid == F_FLOAT8_INT2 || cast->funcid == F_FLOAT8_INT4 ||
	                            cast->funcid == F_FLOAT8_INT8))
		*count = translate_expr(builder, linitial(cast->args));
	else
		builder_refuse(builder, "an interval is multiplied by what may be a fraction");
	return *count != NULL && read_interval(builder, list_nth(op->args, 1 - factor), out);
}

static const cl_expr *
translate_epoch(QueryBuilder *builder, Node *timestamp)
{
	const cl_expr *input = translate_expr(builder, timestamp);
	const cl_expr *result = NULL;

	if (input != NULL)
		lake_check(cl_expr_time_part(builder->query, CL_EXTRACT, CL_EPOCH, input, NULL, &result));
	return result;
}

static const cl_expr *
translate_difference(QueryBuilder *builder, Node *node)
{
	const OpExpr *op = (OpExpr *) node;
	Oid function = IsA(node, OpExpr) ? get_opcode(op->opno) : InvalidOid;

	if (function != F_TIMESTAMP_MI && function != F_TIMESTAMPTZ_MI)
		return builder_refuse(builder,
		                      "an interval is not a literal or a difference of timestamps");
	return builder_call(builder, CL_OP_SUBTRACT, translate_epoch(builder, linitial(op->args)),
	                    translate_epoch(builder, lsecond(op->args)));
}

const cl_expr *
translate_seconds(QueryBuilder *builder, Node *interval)
{
	cl_interval literal;
	int128 micros;

	if (!IsA(interval, Const))
		return translate_difference(builder, interval);
	if (!read_interval(builder, interval, &literal))
		return NULL;
	micros =
	    (int128) (literal.months * DAYS_PER_MONTH + literal.days) * USECS_PER_DAY + literal.micros;
	return builder_constant(
	    builder, (Node *) makeConst(NUMERICOID, -1, InvalidOid, -1,
	                                numeric_from_unscaled(micros, MICROS_DIGITS), false, false));
}

static const cl_expr *
with_integer(QueryBuilder *builder, cl_op op, const cl_expr *number, int integer)
{
	return builder_call(builder, op, number, make_integer(builder, integer));
}

/* A difference has whole days, and the rest of a day with the same sign. */
const cl_expr *
translate_interval_part(QueryBuilder *builder, Node *interval, cl_time_unit unit, bool as_float)
{
	cl_type type = {.id = as_float ? CL_DOUBLE : CL_DECIMAL};
	const cl_expr *seconds = translate_difference(builder, interval);
	const cl_expr *rest = with_integer(builder, CL_OP_MODULO, seconds, SECS_PER_DAY);
	const cl_expr *count;

	if (unit == CL_EPOCH && !as_float)
		return seconds;
	if (unit == CL_EPOCH)
		return builder_call(
		    builder, CL_OP_ADD, builder_cast(builder, rest, type),
		    builder_cast(builder, builder_call(builder, CL_OP_SUBTRACT, seconds, rest), type));
	if (unit < CL_MINUTE || unit > CL_DAY)
		return builder_refuse(builder, "this part of an interval is not supported");
	count = builder_cast(builder,
	                     with_integer(builder, CL_OP_TRUNC, unit == CL_DAY ? seconds : rest, 0),
	                     (cl_type){.id = CL_INT64});
	if (unit == CL_MINUTE)
		count = with_integer(builder, CL_OP_MODULO, count, SECS_PER_HOUR);
	count = with_integer(builder, CL_OP_DIVIDE, count,
	                     unit == CL_DAY    ? SECS_PER_DAY
	                     : unit == CL_HOUR ? SECS_PER_HOUR
	                                       : SECS_PER_MINUTE);
	return builder_cast(builder, count, type);
}
