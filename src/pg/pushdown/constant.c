/* Turns constants into the core's values, without rounding them or letting them overflow. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/pushdown/translate.h"

/* Above every value of 38 digits, with room to step past. */
#define BEYOND_ALL (((int128) 7) << 124)

static bool
is_moment(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID;
}

bool
can_locate(const cl_type *input, Oid type)
{
	switch (input->id)
	{
		case CL_BOOL:
			return type == BOOLOID;
		case CL_INT16:
		case CL_INT32:
		case CL_INT64:
			return type == INT2OID || type == INT4OID || type == INT8OID;
		case CL_FLOAT:
		case CL_DOUBLE:
			return type == FLOAT4OID || type == FLOAT8OID;
		case CL_DECIMAL:
			return type == NUMERICOID && input->precision <= MAX_DECIMAL_DIGITS;
		case CL_DATE:
		case CL_TIMESTAMP_NTZ:
			/* Against a timestamptz each row would need the time zone's rules. */
			return is_moment(type);
		case CL_TIMESTAMP:
			return is_moment(type) || type == TIMESTAMPTZOID;
		case CL_STRING:
			return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
		case CL_BINARY:
			return type == BYTEAOID;
		default:
			return false;
	}
}

static bool
locate_numeric(Datum datum, int scale, int128 *out)
{
	Datum truncated;
	bool negative;

	if (numeric_to_unscaled(datum, scale, out))
		return true;
	negative =
	    DatumGetBool(DirectFunctionCall2(numeric_lt, datum, NumericGetDatum(int64_to_numeric(0))));
	truncated = DirectFunctionCall2(numeric_trunc, datum, Int32GetDatum(scale));
	if (!numeric_to_unscaled(truncated, scale, out))
		*out = negative ? -BEYOND_ALL : BEYOND_ALL;
	else if (negative)
		(*out)--;
	return false;
}

/* Infinities are the extremes of their types, so they stay beyond every stored value. */
static bool
locate_moment(const cl_type *input, Oid type, Datum datum, int128 *out)
{
	int128 micros = type == DATEOID ? (int128) DatumGetDateADT(datum) * USECS_PER_DAY
	                                : DatumGetTimestamp(datum);
	int128 rest;

	if (type != DATEOID && TIMESTAMP_NOT_FINITE(DatumGetTimestamp(datum)))
	{
		*out = micros < 0 ? -BEYOND_ALL : BEYOND_ALL;
		return false;
	}
	if (input->id == CL_TIMESTAMP && type != TIMESTAMPTZOID)
	{
		int overflow;

		micros = type == DATEOID
		             ? date2timestamptz_opt_overflow(DatumGetDateADT(datum), &overflow)
		             : timestamp2timestamptz_opt_overflow(DatumGetTimestamp(datum), &overflow);
	}
	*out = micros + EPOCH_SHIFT_MICROS;
	if (input->id != CL_DATE)
		return true;
	rest = *out % USECS_PER_DAY;
	*out = *out / USECS_PER_DAY - (rest < 0 ? 1 : 0);
	return rest == 0;
}

static cl_bytes
locate_bytes(const cl_type *input, Datum datum)
{
	const struct varlena *bytes = PG_DETOAST_DATUM_PACKED(datum);
	cl_bytes result = {.size = VARSIZE_ANY_EXHDR(bytes), .data = VARDATA_ANY(bytes)};

	if (input->id == CL_STRING && GetDatabaseEncoding() != PG_SQL_ASCII)
	{
		const char *converted = pg_server_to_any(result.data, (int) result.size, PG_UTF8);

		if (converted != result.data)
			result = (cl_bytes){.size = strlen(converted), .data = converted};
	}
	return result;
}

bool
locate_constant(const cl_type *input, Oid type, Datum datum, cl_value *out)
{
	int128 integer = 0;
	bool equal = true;

	out->is_null = false;
	switch (type)
	{
		case FLOAT4OID:
		case FLOAT8OID:
			out->real = type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
			return true;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
			out->bytes = locate_bytes(input, datum);
			if (type == BPCHAROID)
				out->bytes.size = bpchartruelen((char *) out->bytes.data, (int) out->bytes.size);
			return true;
		case BOOLOID:
			integer = DatumGetBool(datum);
			break;
		case INT2OID:
			integer = DatumGetInt16(datum);
			break;
		case INT4OID:
			integer = DatumGetInt32(datum);
			break;
		case INT8OID:
			integer = DatumGetInt64(datum);
			break;
		case NUMERICOID:
			equal = locate_numeric(datum, input->scale, &integer);
			break;
		default:
			equal = locate_moment(input, type, datum, &integer);
	}
	out->int128 = integer;
	return equal;
}

static const cl_expr *
make_constant(QueryBuilder *builder, const cl_type *type, cl_value value)
{
	const cl_expr *result;

	if (cl_type_kind(type) == CL_KIND_INT64)
		value.int64 = (int64) value.int128;
	lake_check(cl_expr_constant(builder->query, type, &value, &result));
	return result;
}

const cl_expr *
builder_small_constant(QueryBuilder *builder, cl_type type, int value, bool is_null)
{
	cl_value constant = {.int128 = value, .is_null = is_null};

	if (cl_type_kind(&type) == CL_KIND_DOUBLE)
		constant.real = value;
	return make_constant(builder, &type, constant);
}

const cl_expr *
make_boolean(QueryBuilder *builder, bool value, bool is_null)
{
	return builder_small_constant(builder, (cl_type){.id = CL_BOOL}, value, is_null);
}

const cl_expr *
make_integer(QueryBuilder *builder, int value)
{
	return builder_small_constant(builder, (cl_type){.id = CL_INT32}, value, false);
}

const cl_expr *
make_ascii(QueryBuilder *builder, const char *text)
{
	return make_constant(builder, &(cl_type){.id = CL_STRING},
	                     (cl_value){.bytes = {.size = strlen(text), .data = text}});
}

/* The narrowest decimal that holds a numeric at its display scale. */
static bool
find_decimal_type(const Const *constant, cl_type *type)
{
	Numeric number;
	int128 unscaled;

	*type = (cl_type){.id = CL_DECIMAL, .precision = 1};
	if (constant->constisnull)
		return true;
	number = DatumGetNumeric(constant->constvalue);
	if (numeric_is_nan(number) || numeric_is_inf(number))
		return false;
	type->scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(number)));
	if (type->scale > MAX_DECIMAL_DIGITS ||
	    !numeric_to_unscaled(NumericGetDatum(number), type->scale, &unscaled))
		return false;
	while ((unscaled /= 10) != 0)
		type->precision++;
	type->precision = Max(type->precision, type->scale);
	return true;
}

static bool
is_present_moment(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;

	return IsA(node, SQLValueFunction) || function == F_NOW ||
	       function == F_TRANSACTION_TIMESTAMP || function == F_STATEMENT_TIMESTAMP;
}

static bool
is_storable_moment(const Const *constant, Oid type)
{
	if (constant->constisnull)
		return true;
	if (type == DATEOID)
		return !DATE_NOT_FINITE(DatumGetDateADT(constant->constvalue));
	return !TIMESTAMP_IS_NOBEGIN(DatumGetTimestamp(constant->constvalue)) &&
	       DatumGetTimestamp(constant->constvalue) <= PG_INT64_MAX - EPOCH_SHIFT_MICROS;
}

const cl_expr *
builder_constant(QueryBuilder *builder, Node *node)
{
	Oid base = getBaseType(exprType(node));
	cl_value value = {.is_null = true};
	cl_type type;
	Datum datum;
	bool is_null;

	/* A literal that a function takes as "any" has no type of its own. */
	if (base == UNKNOWNOID && IsA(node, Const) && !((Const *) node)->constisnull)
		return builder_constant(
		    builder,
		    (Node *) makeConst(TEXTOID, -1, InvalidOid, -1,
		                       CStringGetTextDatum(DatumGetCString(((Const *) node)->constvalue)),
		                       false, false));

	/* Some values of these types have no form in the core, so the planner has to see the value. */
	if (base == NUMERICOID)
	{
		if (!IsA(node, Const) || !find_decimal_type((Const *) node, &type))
			return NULL;
	}
	else if (!lake_exact_type(base == BPCHAROID ? TEXTOID : base, -1, &type))
		return NULL;
	if ((is_moment(base) || base == TIMESTAMPTZOID) && !is_present_moment(node) &&
	    !(IsA(node, Const) && is_storable_moment((Const *) node, base)))
		return NULL;

	if (builder_evaluate(builder, node, &datum, &is_null) && !is_null)
		locate_constant(&type, base, datum, &value);
	return make_constant(builder, &type, value);
}
