/* Functions of dates and timestamps, and casts among them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "pg/lake.h"
#include "pg/pushdown/translate.h"

static const cl_type timestamp_type = {.id = CL_TIMESTAMP_NTZ};

static bool
is_zoned(const cl_expr *moment)
{
	return cl_expr_type(moment).id == CL_TIMESTAMP;
}

static const cl_expr *
at_zone(QueryBuilder *builder, const cl_expr *timestamp, const cl_time_zone *zone)
{
	const cl_expr *result = NULL;

	if (timestamp != NULL && zone != NULL)
		lake_check(cl_expr_at_zone(builder->query, timestamp, zone, &result));
	return result;
}

const cl_expr *
promote_moment(QueryBuilder *builder, const cl_expr *moment, Oid type)
{
	if (moment == NULL || (type != TIMESTAMPOID && type != TIMESTAMPTZOID))
		return moment;
	if (cl_expr_type(moment).id == CL_DATE)
		moment = builder_call(builder, CL_OP_MIDNIGHT, moment, NULL);
	return type == TIMESTAMPTZOID && !is_zoned(moment) ? at_zone(builder, moment, session_zone())
	                                                   : moment;
}

static const cl_expr *
translate_moment_cast(QueryBuilder *builder, const SqlCall *call, int type)
{
	const cl_expr *moment = translate_arg(builder, call, 0);

	if (moment != NULL && is_zoned(moment))
		moment = at_zone(builder, moment, session_zone());
	if (type != CL_TIMESTAMP)
		return builder_cast(builder, moment, (cl_type){.id = (cl_type_id) type});
	return at_zone(builder, builder_cast(builder, moment, timestamp_type), session_zone());
}

static const cl_expr *
translate_at_zone(QueryBuilder *builder, const SqlCall *call, int variant)
{
	return at_zone(builder, translate_arg(builder, call, 1),
	               named_zone(builder, linitial(call->args)));
}

static bool
read_unit(QueryBuilder *builder, Node *node, cl_time_unit *unit)
{
	/* In the order of cl_time_unit. */
	static const int tokens[] = {DTK_MICROSEC, DTK_MILLISEC, DTK_SECOND,     DTK_MINUTE,  DTK_HOUR,
	                             DTK_DAY,      DTK_WEEK,     DTK_MONTH,      DTK_QUARTER, DTK_YEAR,
	                             DTK_DECADE,   DTK_CENTURY,  DTK_MILLENNIUM, DTK_ISOYEAR, DTK_DOW,
	                             DTK_ISODOW,   DTK_DOY,      DTK_EPOCH};
	Datum datum;
	char *name;
	int token;
	int kind;

	if (!read_literal(builder, node, "a unit of time", &datum))
		return false;
	name = TextDatumGetCString(datum);
	name = downcase_truncate_identifier(name, (int) strlen(name), false);
	kind = DecodeUnits(0, name, &token);

	/* Only extract has these others. The short ones, such as mm, spell units that date_trunc has
	 * too. */
	if (kind == UNKNOWN_FIELD && strlen(name) > 2)
		kind = DecodeSpecial(0, name, &token);
	for (*unit = CL_MICROSECOND; *unit <= CL_EPOCH; (*unit)++)
	{
		if (tokens[*unit] == token && kind == (*unit == CL_EPOCH ? RESERV : UNITS))
			return true;
	}
	builder_refuse(builder, "unit \"%s\" is not supported", name);
	return false;
}

static const cl_expr *
translate_time_part(QueryBuilder *builder, const SqlCall *call, int function)
{
	const cl_expr *input = translate_arg(builder, call, 1);
	const cl_time_zone *zone = NULL;
	const cl_expr *result = NULL;
	cl_time_unit unit;

	if (input == NULL || !read_unit(builder, linitial(call->args), &unit))
		return NULL;
	if (is_zoned(input))
	{
		zone =
		    list_length(call->args) == 3 ? named_zone(builder, lthird(call->args)) : session_zone();
		if (zone == NULL)
			return NULL;
	}
	builder_check(builder, cl_expr_time_part(builder->query, (cl_time_function) function, unit,
	                                         input, zone, &result));
	return result;
}

static const cl_expr *
translate_part_of_interval(QueryBuilder *builder, const SqlCall *call, int as_float)
{
	cl_time_unit unit;

	if (!read_unit(builder, linitial(call->args), &unit))
		return NULL;
	return translate_interval_part(builder, lsecond(call->args), unit, as_float);
}

static const cl_time_zone *
zone_for(const cl_expr *moment)
{
	return is_zoned(moment) ? session_zone() : NULL;
}

static const cl_expr *
translate_add_interval(QueryBuilder *builder, const SqlCall *call, int subtract)
{
	const cl_expr *moment = translate_arg(builder, call, 0);
	const cl_expr *result;
	const cl_expr *count;
	cl_interval step;

	if (moment == NULL || !translate_multiple(builder, lsecond(call->args), &step, &count))
		return NULL;
	if (!is_zoned(moment))
		moment = builder_cast(builder, moment, timestamp_type);
	lake_check(cl_expr_add_interval(builder->query, moment, subtract, step, count, zone_for(moment),
	                                &result));
	return result;
}

static const cl_expr *
translate_to_char(QueryBuilder *builder, const SqlCall *call, int variant)
{
	const cl_expr *moment = translate_arg(builder, call, 0);
	const cl_expr *result = NULL;
	cl_value pattern;
	Datum datum;

	if (moment == NULL || !read_literal(builder, lsecond(call->args), "a pattern", &datum))
		return NULL;
	locate_constant(&(cl_type){.id = CL_STRING}, TEXTOID, datum, &pattern);
	builder_check(builder, cl_expr_format_time(builder->query, moment, pattern.bytes,
	                                           zone_for(moment), &result));
	return result;
}

static const cl_expr *
translate_bin(QueryBuilder *builder, const SqlCall *call, int variant)
{
	const cl_expr *input = translate_arg(builder, call, 1);
	const cl_expr *result;
	cl_interval stride;
	int128 micros;
	Datum origin;

	if (input == NULL || !read_interval(builder, linitial(call->args), &stride) ||
	    !read_literal(builder, lthird(call->args), "the origin of date_bin", &origin))
		return NULL;
	micros = (int128) stride.days * USECS_PER_DAY + stride.micros;
	if (stride.months != 0 || micros <= 0 || micros > PG_INT64_MAX / 2 ||
	    TIMESTAMP_NOT_FINITE(DatumGetTimestamp(origin)))
		return builder_refuse(builder, "this stride or origin of date_bin is not supported");
	lake_check(cl_expr_bin(builder->query, input, (int64) micros,
	                       DatumGetTimestamp(origin) % (int64) micros + EPOCH_SHIFT_MICROS,
	                       &result));
	return result;
}

const Translation time_functions[] = {
    {F_DATE_TRUNC_TEXT_TIMESTAMP, translate_time_part, CL_DATE_TRUNC},
    {F_DATE_TRUNC_TEXT_TIMESTAMPTZ, translate_time_part, CL_DATE_TRUNC},
    {F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, translate_time_part, CL_DATE_TRUNC},
    {F_EXTRACT_TEXT_DATE, translate_time_part, CL_EXTRACT},
    {F_EXTRACT_TEXT_TIMESTAMP, translate_time_part, CL_EXTRACT},
    {F_EXTRACT_TEXT_TIMESTAMPTZ, translate_time_part, CL_EXTRACT},
    {F_DATE_PART_TEXT_TIMESTAMP, translate_time_part, CL_DATE_PART},
    {F_DATE_PART_TEXT_TIMESTAMPTZ, translate_time_part, CL_DATE_PART},
    {F_EXTRACT_TEXT_INTERVAL, translate_part_of_interval, false},
    {F_DATE_PART_TEXT_INTERVAL, translate_part_of_interval, true},
    {F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, translate_bin},
    {F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, translate_bin},
    {F_TIMEZONE_TEXT_TIMESTAMP, translate_at_zone},
    {F_TIMEZONE_TEXT_TIMESTAMPTZ, translate_at_zone},
    {F_DATE_TIMESTAMP, translate_moment_cast, CL_DATE},
    {F_DATE_TIMESTAMPTZ, translate_moment_cast, CL_DATE},
    {F_TIMESTAMP_DATE, translate_moment_cast, CL_TIMESTAMP_NTZ},
    {F_TIMESTAMP_TIMESTAMPTZ, translate_moment_cast, CL_TIMESTAMP_NTZ},
    {F_TIMESTAMPTZ_DATE, translate_moment_cast, CL_TIMESTAMP},
    {F_TIMESTAMPTZ_TIMESTAMP, translate_moment_cast, CL_TIMESTAMP},
    {F_DATE_PL_INTERVAL, translate_add_interval, false},
    {F_DATE_MI_INTERVAL, translate_add_interval, true},
    {F_TIMESTAMP_PL_INTERVAL, translate_add_interval, false},
    {F_TIMESTAMP_MI_INTERVAL, translate_add_interval, true},
    {F_TIMESTAMPTZ_PL_INTERVAL, translate_add_interval, false},
    {F_TIMESTAMPTZ_MI_INTERVAL, translate_add_interval, true},
    {F_TO_CHAR_TIMESTAMP_TEXT, translate_to_char},
    {F_TO_CHAR_TIMESTAMPTZ_TEXT, translate_to_char},
    {InvalidOid},
};
