/* Hands the core the rules of time zones, from PostgreSQL's own data. */
#include "postgres.h"

#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/lake.h"
#include "pg/pushdown/translate.h"

typedef struct KnownZone
{
	const pg_tz *source;
	const cl_time_zone *zone;
} KnownZone;

/* PostgreSQL loads a zone once in each backend, and so do we. */
static List *known_zones = NIL;

static const cl_time_zone *
import_zone(const pg_tz *source)
{
	int capacity = 1024;
	cl_zone_change *changes = palloc(capacity * sizeof(cl_zone_change));
	pg_time_t time = CL_ZONE_FIRST_SECOND;
	const cl_time_zone *zone;
	int count = 0;

	for (bool more = true; more; count++)
	{
		long offset;
		long next_offset;
		int is_dst;
		pg_time_t next;
		int found =
		    pg_next_dst_boundary(&time, &offset, &is_dst, &next, &next_offset, &is_dst, source);

		if (found < 0)
			elog(ERROR, "could not read the rules of a time zone");
		if (count == capacity)
			changes = repalloc(changes, (capacity *= 2) * sizeof(cl_zone_change));
		changes[count] = (cl_zone_change){.at_seconds = time, .offset_seconds = (int32) offset};

		/* The first change past the end is needed for the local times just before it. */
		more = found > 0 && time < CL_ZONE_LAST_SECOND;
		time = next;
	}
	lake_check(cl_time_zone_create(changes, count, &zone));
	pfree(changes);
	return zone;
}

static const cl_time_zone *
find_zone(const pg_tz *source)
{
	const cl_time_zone *zone;
	MemoryContext previous;
	KnownZone *known;
	ListCell *cell;

	foreach (cell, known_zones)
	{
		known = lfirst(cell);
		if (known->source == source)
			return known->zone;
	}
	zone = import_zone(source);
	previous = MemoryContextSwitchTo(TopMemoryContext);
	known = palloc(sizeof(KnownZone));
	*known = (KnownZone){source, zone};
	known_zones = lappend(known_zones, known);
	MemoryContextSwitchTo(previous);
	return zone;
}

const cl_time_zone *
session_zone(void)
{
	return find_zone(session_timezone);
}

const cl_time_zone *
named_zone(QueryBuilder *builder, Node *name)
{
	pg_tz *source = NULL;
	Datum datum;
	char *spelled;

	if (!read_literal(builder, name, "a time zone", &datum))
		return NULL;

	/* Any other name may be an abbreviation, whose meaning a setting can change after planning. */
	spelled = TextDatumGetCString(datum);
	if (strpbrk(spelled, "/0123456789") != NULL || pg_strcasecmp(spelled, "UTC") == 0 ||
	    pg_strcasecmp(spelled, "GMT") == 0)
		source = pg_tzset(spelled);
	if (source != NULL && pg_tz_acceptable(source))
		return find_zone(source);
	builder_refuse(builder, "time zone \"%s\" is not UTC or a name such as Europe/Paris", spelled);
	return NULL;
}
