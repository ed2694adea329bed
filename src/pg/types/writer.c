/* Turns scalar Datums into the core's values. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/cash.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "pg/types/internal.h"

pg_noinline void
report_unstorable(const DatumWriter *writer, Datum datum, int sqlstate, const char *reason)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(writer->type, &output, &is_varlena);
	ereport(ERROR, errcode(sqlstate),
	        errmsg("cannot store \"%s\" in column \"%s\" of a lake table",
	               OidOutputFunctionCall(output, datum), writer->column),
	        errdetail_internal("%s", reason));
}

static void
write_bool(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->int64 = DatumGetBool(datum);
}

static void
write_int2(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->int64 = DatumGetInt16(datum);
}

static void
write_int4(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->int64 = DatumGetInt32(datum);
}

static void
write_int8(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->int64 = DatumGetInt64(datum);
}

static void
write_float4(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->real = DatumGetFloat4(datum);
}

static void
write_float8(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->real = DatumGetFloat8(datum);
}

static inline int128
unscaled_value(const DatumWriter *writer, Datum datum)
{
	int128 unscaled;

	if (unlikely(!numeric_to_unscaled(datum, writer->scale, &unscaled) ||
	             unscaled >= writer->limit || unscaled <= -writer->limit))
		report_unstorable(writer, datum, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
		                  "A Delta decimal holds only finite numbers of its precision and scale.");
	return unscaled;
}

static void
write_narrow_decimal(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->int64 = (int64) unscaled_value(writer, datum);
}

static void
write_wide_decimal(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->int128 = unscaled_value(writer, datum);
}

static void
write_date(const DatumWriter *writer, Datum datum, cl_value *out)
{
	DateADT date = DatumGetDateADT(datum);

	/* PostgreSQL's last date still fits 32 bits after the shift. */
	if (unlikely(DATE_NOT_FINITE(date)))
		report_unstorable(writer, datum, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
		                  "Delta dates are finite.");
	out->int64 = date + EPOCH_SHIFT_DAYS;
}

static void
write_timestamp(const DatumWriter *writer, Datum datum, cl_value *out)
{
	Timestamp timestamp = DatumGetTimestamp(datum);

	if (unlikely(TIMESTAMP_NOT_FINITE(timestamp) ||
	             pg_add_s64_overflow(timestamp, EPOCH_SHIFT_MICROS, &out->int64)))
		report_unstorable(writer, datum, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
		                  "Delta timestamps are finite, and end in January 294247.");
}

static void
write_bytes(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->bytes = varlena_bytes(datum);
}

static void
write_converted_text(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->bytes = text_to_utf8(writer->column, varlena_bytes(datum));
}

static void
write_uuid(const DatumWriter *writer, Datum datum, cl_value *out)
{
	static const char digits[] = "0123456789abcdef";
	const pg_uuid_t *uuid = DatumGetUUIDP(datum);
	char *text = palloc(UUID_TEXT_LENGTH);

	out->bytes = (cl_bytes){UUID_TEXT_LENGTH, text};
	for (int i = 0; i < UUID_LEN; i++)
	{
		if (uuid_hyphen_precedes(i))
			*text++ = '-';
		*text++ = digits[uuid->data[i] >> 4];
		*text++ = digits[uuid->data[i] & 0xF];
	}
}

static void
write_text_form(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->bytes = text_form_print(writer->state, datum);
}

/* The state prints numeric. */
static void
write_money(const DatumWriter *writer, Datum datum, cl_value *out)
{
	write_text_form(writer, numeric_from_unscaled(DatumGetCash(datum), MONEY_SCALE), out);
}

static void
init_string(DatumWriter *writer)
{
	Oid type = writer->type;

	/* These hold their own text. xml's output function would rewrite the declaration. */
	if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == JSONOID ||
	    type == XMLOID)
		writer->write = GetDatabaseEncoding() == PG_UTF8 ? write_bytes : write_converted_text;
	else if (type == UUIDOID)
		writer->write = write_uuid;
	else
	{
		writer->write = type == MONEYOID ? write_money : write_text_form;
		writer->state = text_form_create(writer->column, type == MONEYOID ? NUMERICOID : type, -1);
	}
}

static void
init_exact(DatumWriter *writer, const cl_type *type)
{
	static const WriteFunction plain[] = {
	    [CL_BOOL] = write_bool,
	    [CL_INT16] = write_int2,
	    [CL_INT32] = write_int4,
	    [CL_INT64] = write_int8,
	    [CL_FLOAT] = write_float4,
	    [CL_DOUBLE] = write_float8,
	    [CL_DATE] = write_date,
	    [CL_TIMESTAMP] = write_timestamp,
	    [CL_TIMESTAMP_NTZ] = write_timestamp,
	    [CL_BINARY] = write_bytes,
	};

	if (type->id == CL_STRING)
		init_string(writer);
	else if (type->id == CL_DECIMAL)
	{
		writer->write =
		    cl_type_kind(type) == CL_KIND_INT128 ? write_wide_decimal : write_narrow_decimal;
		writer->scale = type->scale;
		writer->limit = power_of_ten(type->precision);
	}
	else
		writer->write = plain[type->id];
}

DatumWriter *
datum_writer_create(const char *column, const cl_field *stored, Oid type, int32 typmod)
{
	DatumWriter *writer = palloc0(sizeof(DatumWriter));
	cl_type_id id = stored->type.id;
	cl_type exact;
	bool is_exact;

	check_stack_depth();
	writer->column = pstrdup(column);
	writer->typmod = typmod;
	writer->type = getBaseTypeAndTypmod(type, &writer->typmod);

	is_exact = lake_exact_type(writer->type, writer->typmod, &exact);
	if (id == CL_VARIANT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot write column \"%s\"", column),
		        errdetail("Writing type variant is not supported."));
	else if ((is_exact && exact.id == id) || (writer->type == NUMERICOID && id == CL_DECIMAL))
		init_exact(writer, &stored->type);
	else if (!is_exact && id == CL_STRING)
		init_string(writer);
	else if (is_nested(&stored->type) && (writer->type == JSONBOID || writer->type == JSONOID))
		json_writer_init(writer, stored);
	else if (id == CL_LIST && OidIsValid(array_element_type(writer->type)))
		array_writer_init(writer, stored);
	else if (id == CL_STRUCT && type_is_rowtype(writer->type))
		composite_writer_init(writer, stored);
	else
		narrowing_writer_init(writer, &stored->type);

	if (writer->write == NULL)
		report_type_mismatch(column, stored, type, typmod);
	return writer;
}

bool
datum_writer_is_partial(const DatumWriter *writer)
{
	return writer->partial;
}

void
datum_write(const DatumWriter *writer, Datum datum, cl_value *out)
{
	out->is_null = false;
	writer->write(writer, datum, out);
}
