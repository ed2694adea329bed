/* Makes PostgreSQL's results from the core's sums and counts. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "pg/pushdown/aggregates.h"
#include "pg/pushdown/numeric.h"

static Datum
whole(int128 value)
{
	return numeric_from_unscaled(value, 0);
}

static Datum
multiply(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_mul, a, b);
}

static Datum
round_to(Datum numeric, int scale)
{
	return DirectFunctionCall2(numeric_round, numeric, Int32GetDatum(scale));
}

/* From at least two little-endian words, in two's complement. */
static Datum
wide_numeric(cl_bytes bytes, int scale)
{
	size_t offset = bytes.size - sizeof(int128);
	uint64 word;
	int128 top;
	Datum result;

	/* Words that only repeat the sign add nothing. */
	memcpy(&top, bytes.data + offset, sizeof(top));
	for (; offset > 0 && top == (int64) top; offset -= sizeof(word))
		memcpy(&top, bytes.data + offset - sizeof(word), sizeof(top));
	for (result = numeric_from_unscaled(top, scale); offset > 0; offset -= sizeof(word))
	{
		memcpy(&word, bytes.data + offset - sizeof(word), sizeof(word));
		result = DirectFunctionCall2(numeric_add, multiply(result, whole((int128) 1 << 64)),
		                             numeric_from_unscaled(word, scale));
	}
	return result;
}

static Datum
to_numeric(const cl_type *type, const cl_value *sum, int scale)
{
	if (type->id == CL_BINARY)
		return wide_numeric(sum->bytes, scale);
	return numeric_from_unscaled(type->id == CL_INT64 ? sum->int64 : sum->int128, scale);
}

static Datum
exact_sum(const ResultColumn *column, const cl_value *parts)
{
	bool has_high = column->outputs[PART_HIGH] != NO_OUTPUT;
	bool scale_varies = column->outputs[PART_DISPLAY_SCALE] != NO_OUTPUT;

	if (!has_high && !scale_varies)
		return to_numeric(&column->type, &parts[PART_VALUE], column->scale);
	return numeric_from_parts(to_numeric(&column->type, &parts[PART_VALUE], 0),
	                          has_high ? to_numeric(&column->high_type, &parts[PART_HIGH], 0) : 0,
	                          column->scale,
	                          scale_varies ? (int) parts[PART_DISPLAY_SCALE].int64 : column->scale);
}

/*
 * A standard deviation has its variance's scale. sqrt() would pick its own, so it is made to give
 * so many digits that rounding them again cannot change the result.
 */
static Datum
exact_root(Datum variance)
{
	int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, variance));
	Datum padded = round_to(variance, 2 * (scale + 2) + MAX_ROOT_DIGITS);

	return round_to(DirectFunctionCall1(numeric_sqrt, padded), scale);
}

static Datum
exact_variance(const ResultColumn *column, const cl_value *parts)
{
	int128 count = parts[PART_COUNT].int64;
	Datum sum = exact_sum(column, parts);
	Datum squares = multiply(wide_numeric(parts[PART_SQUARES].bytes, column->scale),
	                         numeric_from_unscaled(1, column->scale));
	Datum spread =
	    DirectFunctionCall2(numeric_sub, multiply(whole(count), squares), multiply(sum, sum));
	Datum variance;

	if (DatumGetBool(DirectFunctionCall2(numeric_le, spread, whole(0))))
		return whole(0);
	variance = DirectFunctionCall2(numeric_div, spread, whole(count * (count - column->sample)));
	return column->root ? exact_root(variance) : variance;
}

static Datum
float_variance(const ResultColumn *column, const cl_value *parts)
{
	double variance =
	    parts[PART_SQUARES].real / (double) (parts[PART_COUNT].int64 - column->sample);

	return Float8GetDatum(column->root ? sqrt(variance) : variance);
}

Datum
finish_aggregate(const ResultColumn *column, const cl_value *parts, bool *is_null)
{
	*is_null = column->form == RESULT_NUMERIC_SUM ? parts[PART_VALUE].is_null
	                                              : parts[PART_COUNT].int64 <= column->sample;
	if (*is_null)
		return 0;
	switch (column->form)
	{
		case RESULT_NUMERIC_AVERAGE:
			return DirectFunctionCall2(numeric_div, exact_sum(column, parts),
			                           whole(parts[PART_COUNT].int64));
		case RESULT_FLOAT_AVERAGE:
			/* PostgreSQL's starts from 0, and so is never -0. */
			return Float8GetDatum((0.0 + parts[PART_VALUE].real) /
			                      (double) parts[PART_COUNT].int64);
		case RESULT_NUMERIC_VARIANCE:
			return exact_variance(column, parts);
		case RESULT_FLOAT_VARIANCE:
			return float_variance(column, parts);
		default:
			return exact_sum(column, parts);
	}
}
