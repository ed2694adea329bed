/* Turns the core's scalars into Datums. Values come from files, so each is checked. */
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

#include "pg/compat.h"
#include "pg/types/internal.h"

static void report_out_of_range(const DatumReader *reader, int sqlstate) pg_attribute_noreturn();

static pg_noinline void
report_out_of_range(const DatumReader *reader, int sqlstate)
{
	ereport(ERROR, errcode(sqlstate),
	        errmsg("value in column \"%s\" does not fit type %s", reader->column,
	               format_type_with_typemod(reader->type, reader->typmod)));
}

static Datum
read_bool(const DatumReader *reader, const cl_value *value)
{
	return BoolGetDatum(value->int64 != 0);
}

static Datum
read_int2(const DatumReader *reader, const cl_value *value)
{
	if (unlikely(value->int64 != (int16) value->int64))
		report_out_of_range(reader, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	return Int16GetDatum((int16) value->int64);
}

static Datum
read_int4(const DatumReader *reader, const cl_value *value)
{
	if (unlikely(value->int64 != (int32) value->int64))
		report_out_of_range(reader, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	return Int32GetDatum((int32) value->int64);
}

static Datum
read_int8(const DatumReader *reader, const cl_value *value)
{
	return Int64GetDatum(value->int64);
}

static Datum
read_float4(const DatumReader *reader, const cl_value *value)
{
	return Float4GetDatum((float4) value->real);
}

static Datum
read_float8(const DatumReader *reader, const cl_value *value)
{
	return Float8GetDatum(value->real);
}

static inline Datum
make_numeric(const DatumReader *reader, int128 unscaled)
{
	if (unlikely(reader->limit != 0 && (unscaled >= reader->limit || unscaled <= -reader->limit)))
		report_out_of_range(reader, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	return numeric_from_unscaled(unscaled, reader->scale);
}

static Datum
read_narrow_decimal(const DatumReader *reader, const cl_value *value)
{
	return make_numeric(reader, value->int64);
}

static Datum
read_wide_decimal(const DatumReader *reader, const cl_value *value)
{
	return make_numeric(reader, value->int128);
}

/* For a numeric(p,s) that the core cannot widen to. The state reads unconstrained numeric. */
static Datum
read_rescaled_decimal(const DatumReader *reader, const cl_value *value)
{
	return DirectFunctionCall2(numeric, datum_read(reader->state, value),
	                           Int32GetDatum(reader->typmod));
}

static Datum
read_date(const DatumReader *reader, const cl_value *value)
{
	int64 days;

	if (unlikely(pg_sub_s64_overflow(value->int64, EPOCH_SHIFT_DAYS, &days) ||
	             !IS_VALID_DATE(days)))
		report_out_of_range(reader, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE);
	return DateADTGetDatum((DateADT) days);
}

/* Rounding to a declared precision would make filters in the core disagree with what is shown. */
static inline bool
is_too_precise(const DatumReader *reader, int64 micros)
{
	return reader->typmod >= 0 && micros % (int64) reader->limit != 0;
}

static Datum
read_timestamp(const DatumReader *reader, const cl_value *value)
{
	int64 micros;

	if (unlikely(pg_sub_s64_overflow(value->int64, EPOCH_SHIFT_MICROS, &micros) ||
	             !IS_VALID_TIMESTAMP(micros) || is_too_precise(reader, micros)))
		report_out_of_range(reader, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE);
	return TimestampGetDatum(micros);
}

static Datum
read_time(const DatumReader *reader, const cl_value *value)
{
	if (value->int64 < 0 || value->int64 > USECS_PER_DAY || is_too_precise(reader, value->int64))
		report_out_of_range(reader, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE);
	return TimeADTGetDatum(value->int64);
}

static inline Datum
make_varlena(cl_bytes bytes)
{
	struct varlena *result = palloc(bytes.size + VARHDRSZ);

	SET_VARSIZE(result, bytes.size + VARHDRSZ);
	if (bytes.size > 0)
		memcpy(VARDATA(result), bytes.data, bytes.size);
	return PointerGetDatum(result);
}

static Datum
read_bytea(const DatumReader *reader, const cl_value *value)
{
	return make_varlena(value->bytes);
}

static Datum
read_text(const DatumReader *reader, const cl_value *value)
{
	return make_varlena(text_from_utf8(reader->column, value->bytes));
}

static Datum
read_varchar(const DatumReader *reader, const cl_value *value)
{
	cl_bytes text = text_from_utf8(reader->column, value->bytes);
	Datum result = make_varlena(text);
	int max_length = reader->typmod - VARHDRSZ;

	if (text.size > (size_t) max_length &&
	    pg_mbstrlen_with_len(text.data, (int) text.size) > max_length)
		report_out_of_range(reader, ERRCODE_STRING_DATA_RIGHT_TRUNCATION);
	return result;
}

static Datum
read_uuid(const DatumReader *reader, const cl_value *value)
{
	if (value->bytes.size != UUID_LEN)
		report_out_of_range(reader, ERRCODE_DATA_CORRUPTED);
	return PointerGetDatum(memcpy(palloc(UUID_LEN), value->bytes.data, UUID_LEN));
}

static Datum
read_text_form(const DatumReader *reader, const cl_value *value)
{
	return text_form_parse(reader->state, value->bytes);
}

/* The digit's value, or -1. A table, because random digits defeat branch prediction. */
static inline int
hex_digit(char c)
{
	static const uint8 one_more[256] = {
	    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,
	    ['6'] = 7,  ['7'] = 8,  ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
	    ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16};

	return one_more[(uint8) c] - 1;
}

/* Parses the usual spelling itself, several times faster than the input function does. */
static Datum
read_uuid_text(const DatumReader *reader, const cl_value *value)
{
	const char *text = value->bytes.data;
	pg_uuid_t *uuid;

	if (value->bytes.size != UUID_TEXT_LENGTH)
		return read_text_form(reader, value);
	uuid = palloc(sizeof(pg_uuid_t));
	for (int i = 0; i < UUID_LEN; i++, text += 2)
	{
		if ((uuid_hyphen_precedes(i) && *text++ != '-') || hex_digit(text[0]) < 0 ||
		    hex_digit(text[1]) < 0)
			return read_text_form(reader, value);
		uuid->data[i] = hex_digit(text[0]) << 4 | hex_digit(text[1]);
	}
	return UUIDPGetDatum(uuid);
}

/* The state parses numeric. */
static Datum
read_money(const DatumReader *reader, const cl_value *value)
{
	int128 units;

	if (!numeric_to_unscaled(read_text_form(reader, value), MONEY_SCALE, &units) ||
	    units != (int64) units)
		report_out_of_range(reader, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE);
	return CashGetDatum((Cash) units);
}

static void
init_decimal(DatumReader *reader, const cl_type *type)
{
	reader->read = cl_type_kind(type) == CL_KIND_INT128 ? read_wide_decimal : read_narrow_decimal;
	reader->scale = type->scale;
	if (type->id == CL_DECIMAL && reader->typmod >= 0)
		reader->limit = power_of_ten(type->precision);
}

static void
init_clock(DatumReader *reader, ReadFunction read)
{
	reader->read = read;
	if (reader->typmod >= 0)
		reader->limit = power_of_ten(Max(MAX_TIMESTAMP_PRECISION - reader->typmod, 0));
}

static void
init_exact(DatumReader *reader, const cl_type *type)
{
	static const ReadFunction plain[] = {
	    [CL_BOOL] = read_bool,  [CL_INT16] = read_int2,   [CL_INT32] = read_int4,
	    [CL_INT64] = read_int8, [CL_FLOAT] = read_float4, [CL_DOUBLE] = read_float8,
	    [CL_DATE] = read_date,  [CL_BINARY] = read_bytea,
	};

	if (type->id == CL_DECIMAL)
		init_decimal(reader, type);
	else if (type->id == CL_TIMESTAMP || type->id == CL_TIMESTAMP_NTZ)
		init_clock(reader, read_timestamp);
	else if (type->id == CL_STRING)
		reader->read = reader->typmod >= VARHDRSZ ? read_varchar : read_text;
	else
		reader->read = plain[type->id];
}

/* For a numeric that is no Delta decimal, over an integer or a decimal. */
static void
init_inexact_numeric(DatumReader *reader, const cl_field *stored)
{
	cl_type wider = {.id = CL_DECIMAL};
	cl_type read_as;

	if (!numeric_typmod_parts(reader->typmod, &wider.precision, &wider.scale))
		init_decimal(reader, &stored->type);
	else if (wider.scale >= 0 && cl_type_widens(&stored->type, &wider))
	{
		reader->read = read_rescaled_decimal;
		reader->state = datum_reader_create(reader->column, stored, NUMERICOID, -1, &read_as);
	}
}

static void
init_text_form(DatumReader *reader, const cl_field *stored)
{
	bool own_money = reader->type == MONEYOID && stored->pg_type != NULL;

	if (own_money)
		reader->read = read_money;
	else
		reader->read = reader->type == UUIDOID ? read_uuid_text : read_text_form;
	reader->state =
	    text_form_create(reader->column, own_money ? NUMERICOID : reader->type, reader->typmod);
}

/* Leaves the reader without a function if its type cannot hold the data. */
static void
init_inexact(DatumReader *reader, const cl_field *stored)
{
	cl_type_id id = stored->type.id;
	bool is_json = reader->type == JSONBOID || reader->type == JSONOID;

	if (id == CL_STRING || (is_json && (id == CL_JSON || id == CL_VARIANT)))
		init_text_form(reader, stored);
	else if (is_json && is_nested(&stored->type))
		json_reader_init(reader, stored);
	else if (id == CL_LIST && OidIsValid(array_element_type(reader->type)))
		array_reader_init(reader, stored);
	else if (id == CL_STRUCT && type_is_rowtype(reader->type))
		composite_reader_init(reader, stored);
	else if (id == CL_UUID && reader->type == UUIDOID)
		reader->read = read_uuid;
	else if (id == CL_TIME && reader->type == TIMEOID)
		init_clock(reader, read_time);
	else if (reader->type == NUMERICOID && ((id >= CL_INT8 && id <= CL_UINT64) || id == CL_DECIMAL))
		init_inexact_numeric(reader, stored);
}

DatumReader *
datum_reader_create(const char *column, const cl_field *stored, Oid type, int32 typmod,
                    cl_type *read_as)
{
	DatumReader *reader = palloc0(sizeof(DatumReader));

	check_stack_depth();
	reader->column = pstrdup(column);
	reader->typmod = typmod;
	reader->type = getBaseTypeAndTypmod(type, &reader->typmod);

	if (!lake_exact_type(reader->type, reader->typmod, read_as))
	{
		*read_as = stored->type;
		init_inexact(reader, stored);
	}
	else if (cl_type_widens(&stored->type, read_as))
		init_exact(reader, read_as);

	if (reader->read == NULL)
		report_type_mismatch(column, stored, type, typmod);
	return reader;
}

Datum
datum_read(const DatumReader *reader, const cl_value *value)
{
	return reader->read(reader, value);
}
