/* carbonlake.history() */
#include "postgres.h"

#include "access/relation.h"
#include "common/int.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/history/access.h"
#include "pg/history/version.h"
#include "pg/lake.h"
#include "pg/types/types.h"

enum
{
	COLUMN_VERSION,
	COLUMN_COMMITTED_AT,
	COLUMN_OPERATION,
	COLUMN_USERNAME,
	COLUMN_PARAMETERS,
	COLUMN_METRICS,
	NUM_COLUMNS
};

PG_FUNCTION_INFO_V1(carbonlake_history);

static NullableDatum
make_text(const char *utf8)
{
	if (utf8 == NULL)
		return (NullableDatum){.isnull = true};
	return (NullableDatum){.value = CStringGetTextDatum(lake_from_utf8(utf8))};
}

static NullableDatum
make_jsonb(const char *utf8)
{
	char *json;

	if (utf8 == NULL)
		return (NullableDatum){.isnull = true};

	/* jsonb cannot hold U+0000, and one odd commit should not hide all the others. */
	json = pstrdup(lake_from_utf8(utf8));
	for (char *escape = strchr(json, '\\'); escape != NULL; escape = strchr(escape + 2, '\\'))
	{
		if (strncmp(escape, "\\u0000", strlen("\\u0000")) == 0)
			escape[strlen("\\u00")] = '2';
	}
	return (NullableDatum){.value = DirectFunctionCall1(jsonb_in, CStringGetDatum(json))};
}

static NullableDatum
make_commit_time(int64 millis)
{
	TimestampTz time;

	if (pg_mul_s64_overflow(millis, 1000, &time) ||
	    pg_sub_s64_overflow(time, EPOCH_SHIFT_MICROS, &time) || !IS_VALID_TIMESTAMP(time))
		return (NullableDatum){.isnull = true};
	return (NullableDatum){.value = TimestampTzGetDatum(time)};
}

/* Parameters quote other engines' predicates, and metrics count rows, so both are data. */
static void
put_entry(ReturnSetInfo *result, const cl_history_entry *entry, bool show_data)
{
	const NullableDatum columns[NUM_COLUMNS] = {
	    [COLUMN_VERSION] = {.value = Int64GetDatum(entry->version)},
	    [COLUMN_COMMITTED_AT] = make_commit_time(entry->committed_millis),
	    [COLUMN_OPERATION] = make_text(entry->operation),
	    [COLUMN_USERNAME] = make_text(entry->user_name),
	    [COLUMN_PARAMETERS] = make_jsonb(show_data ? entry->parameters_json : NULL),
	    [COLUMN_METRICS] = make_jsonb(show_data ? entry->metrics_json : NULL),
	};
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];

	for (int i = 0; i < NUM_COLUMNS; i++)
	{
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
put_history(ReturnSetInfo *result, cl_history *history, bool show_data)
{
	MemoryContext row =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake history", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(row);

	for (int64 i = cl_history_size(history) - 1; i >= 0; i--)
	{
		cl_history_entry entry;

		CHECK_FOR_INTERRUPTS();
		lake_check(cl_history_read(history, i, &entry));
		put_entry(result, &entry, show_data);
		MemoryContextReset(row);
	}
	MemoryContextSwitchTo(previous);
}

Datum
carbonlake_history(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	VersionedTable table;

	access_check_reads_some(relid);
	InitMaterializedSRF(fcinfo, 0);
	table = version_open_table(relation_open(relid, AccessShareLock));
	if (table.current != NULL)
		put_history((ReturnSetInfo *) fcinfo->resultinfo, version_open_history(&table),
		            access_reads_all(relid));
	relation_close(table.relation, NoLock);
	return (Datum) 0;
}
