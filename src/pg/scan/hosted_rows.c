#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/date.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "pg/lake.h"
#include "pg/scan/hosted_rows.h"

typedef struct HostedValue
{
	ExprState *state;
	Oid type;
	bool whole; /* Held as a Datum, whose type has these traits. */
	bool by_value;
	int16 length;
} HostedValue;

static void
prepare_column(const Var *var, bool typed, HostedValue *value, cl_type *type,
               const DatumReader **reader)
{
	value->whole = !typed || !builder_column_type(var->vartype, var->vartypmod, type);
	*reader = NULL;
	if (value->whole)
	{
		get_typlenbyval(value->type, &value->length, &value->by_value);
		*type = (cl_type){.id = value->by_value ? CL_INT64 : CL_BINARY};
	}
	else
	{
		cl_field field = {.name = "?column?", .type = *type, .field_id = -1};
		cl_type read_as;

		/* Strings keep their padding, and their type's length may be only a label. */
		if (type->id == CL_STRING)
			value->type = TEXTOID;
		*reader = datum_reader_create(field.name, &field, value->type,
		                              type->id == CL_DECIMAL ? var->vartypmod : -1, &read_as);
	}
}

static void
pack_datum(const HostedValue *value, Datum datum, cl_value *out)
{
	char *end;

	if (value->by_value)
	{
		out->int64 = (int64) datum;
		return;
	}
	out->bytes.size = datumEstimateSpace(datum, false, false, value->length);
	out->bytes.data = end = palloc(out->bytes.size);
	datumSerialize(datum, false, false, value->length, &end);
}

Datum
hosted_datum(const cl_value *value, cl_kind kind)
{
	char *start;
	bool is_null;

	if (kind == CL_KIND_INT64)
		return (Datum) value->int64;
	start = (char *) value->bytes.data;
	return datumRestore(&start, &is_null);
}

bool
hosted_value(const cl_type *type, Oid from, Datum datum, cl_value *out)
{
	if ((from == DATEOID && DATE_NOT_FINITE(DatumGetDateADT(datum))) ||
	    !locate_constant(type, from, datum, out))
		return false;
	if (cl_type_kind(type) != CL_KIND_INT64)
		return true;
	if (out->int128 != (int64) out->int128)
		return false;
	out->int64 = (int64) out->int128;
	return true;
}

/* The core's text functions, and the way back to a Datum, take strings for UTF-8. */
static bool
is_computable(const cl_type *type, const cl_value *value)
{
	return type->id != CL_STRING || GetDatabaseEncoding() != PG_SQL_ASCII ||
	       pg_verify_mbstr(PG_UTF8, value->bytes.data, (int) value->bytes.size, true);
}

static bool
convert_row(const HostedRows *rows, const HostedValue *values, const cl_type *types, cl_value *row)
{
	int count = list_length(rows->values);
	int num_keys = count - list_length(rows->typed);

	for (int i = 0; i < count; i++)
	{
		Datum datum = ExecEvalExpr(values[i].state, rows->context, &row[i].is_null);

		if (row[i].is_null)
			continue;
		if (values[i].whole)
			pack_datum(&values[i], datum, &row[i]);
		else if (i < num_keys) /* One that the probe side cannot hold matches nothing. */
			row[i].is_null = !hosted_value(&types[i], values[i].type, datum, &row[i]);
		else if (!hosted_value(&types[i], values[i].type, datum, &row[i]) ||
		         !is_computable(&types[i], &row[i]))
			return false;
	}
	return true;
}

static bool
add_rows(const HostedRows *rows, const HostedValue *values, const cl_type *types, cl_build *build)
{
	ExprContext *context = rows->context;
	cl_value *row = palloc(list_length(rows->values) * sizeof(cl_value));
	MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_query_memory);
	bool fits = true;

	while (fits)
	{
		context->ecxt_outertuple = ExecProcNode(rows->child);
		if (TupIsNull(context->ecxt_outertuple))
			break;
		ResetExprContext(context);
		MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
		fits = convert_row(rows, values, types, row);
		if (fits)
			lake_check(cl_build_add_row(build, row));
		MemoryContextSwitchTo(context->ecxt_per_query_memory);
	}
	MemoryContextSwitchTo(previous);
	return fits;
}

bool
hosted_rows_load(const HostedRows *rows, cl_join_kind kind, cl_build **build,
                 const DatumReader **readers)
{
	int count = list_length(rows->values);
	int num_keys = count - list_length(rows->typed);
	HostedValue *values = palloc0(count * sizeof(HostedValue));
	cl_type *types = palloc(count * sizeof(cl_type));

	for (int i = 0; i < count; i++)
	{
		Node *expr = list_nth(rows->values, i);

		values[i].state =
		    ExecInitExprWithParams((Expr *) expr, rows->context->ecxt_param_list_info);
		values[i].type = getBaseType(exprType(expr));
		if (i < num_keys)
			types[i] = cl_expr_type(rows->probe_keys[i]);
		else
			prepare_column(castNode(Var, expr), list_nth_int(rows->typed, i - num_keys), &values[i],
			               &types[i], &readers[i - num_keys]);
	}
	lake_check(cl_build_create(kind, types, num_keys, count - num_keys, build));
	if (!add_rows(rows, values, types, *build))
		return false;
	lake_check(cl_build_finish(*build));
	return true;
}
