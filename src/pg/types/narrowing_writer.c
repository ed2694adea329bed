/* Stores a column that is declared wider than its data. Nothing is rounded or cut to fit. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/timestamp.h"

#include "pg/types/internal.h"

/* The writer's limit is a power of two, which the smallest value reaches. */
static void
store_integer(const DatumWriter *writer, Datum datum, bool is_whole, int128 value, cl_value *out)
{
	if (!is_whole || value < -writer->limit || value >= writer->limit)
		report_unstorable(writer, datum, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
		                  psprintf("The data holds whole numbers from " INT64_FORMAT
		                           " to " INT64_FORMAT ".",
		                           (int64) -writer->limit, (int64) (writer->limit - 1)));
	out->int64 = (int64) value;
}

static void
integer_from_integer(const DatumWriter *writer, Datum datum, cl_value *out)
{
	int64 value = writer->type == INT2OID   ? DatumGetInt16(datum)
	              : writer->type == INT4OID ? DatumGetInt32(datum)
	                                        : DatumGetInt64(datum);

	store_integer(writer, datum, true, value, out);
}

static void
integer_from_numeric(const DatumWriter *writer, Datum datum, cl_value *out)
{
	int128 value = 0;
	bool is_whole = numeric_to_unscaled(datum, 0, &value);

	store_integer(writer, datum, is_whole, value, out);
}

static void
integer_from_float(const DatumWriter *writer, Datum datum, cl_value *out)
{
	double value = writer->type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
	bool is_whole = fabs(value) <= (double) writer->limit && value == rint(value);

	store_integer(writer, datum, is_whole, is_whole ? (int128) value : 0, out);
}

static void
float_from_double(const DatumWriter *writer, Datum datum, cl_value *out)
{
	double value = DatumGetFloat8(datum);

	if (!isnan(value) && (float) value != value)
		report_unstorable(writer, datum, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
		                  "The data holds values of type real, to which this must be cast first.");
	out->real = value;
}

static void
date_from_timestamp(const DatumWriter *writer, Datum datum, cl_value *out)
{
	Timestamp timestamp = DatumGetTimestamp(datum);

	if (TIMESTAMP_NOT_FINITE(timestamp) || timestamp % USECS_PER_DAY != 0)
		report_unstorable(writer, datum, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
		                  "The data holds finite dates, without a time of day.");
	out->int64 = timestamp / USECS_PER_DAY + EPOCH_SHIFT_DAYS;
}

/* UTF-8 allows a zero byte, which PostgreSQL's check stops at. */
static void
string_from_bytea(const DatumWriter *writer, Datum datum, cl_value *out)
{
	cl_bytes bytes = varlena_bytes(datum);

	for (size_t at = 0; at < bytes.size; at++)
	{
		at += pg_encoding_verifymbstr(PG_UTF8, bytes.data + at, (int) (bytes.size - at));
		if (at < bytes.size && bytes.data[at] != '\0')
			report_unstorable(writer, datum, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
			                  "The data holds strings, which must be valid UTF-8.");
	}
	out->bytes = bytes;
}

static void
init_integer(DatumWriter *writer, cl_type_id id)
{
	Oid type = writer->type;

	writer->limit = (int128) 1 << ((8 << (id - CL_INT8)) - 1);
	if (type == INT2OID || type == INT4OID || type == INT8OID)
		writer->write = integer_from_integer;
	else if (type == FLOAT4OID || type == FLOAT8OID)
		writer->write = integer_from_float;
	else if (type == NUMERICOID)
		writer->write = integer_from_numeric;
}

void
narrowing_writer_init(DatumWriter *writer, const cl_type *stored)
{
	if (stored->id >= CL_INT8 && stored->id <= CL_INT64)
		init_integer(writer, stored->id);
	else if (stored->id == CL_FLOAT && writer->type == FLOAT8OID)
		writer->write = float_from_double;
	else if (stored->id == CL_DATE && writer->type == TIMESTAMPOID)
		writer->write = date_from_timestamp;
	else if (stored->id == CL_STRING && writer->type == BYTEAOID)
		writer->write = string_from_bytea;
}
