#include "postgres.h"

#include "utils/memutils.h"

#include "pg/lake.h"
#include "pg/write/fetch.h"

/* A trigger may change another table, and a join may alternate between partitions. */
#define MAX_FETCHERS 8

typedef struct Fetcher
{
	MemoryContext context; /* Holds the rest. NULL if unused. */
	uint64 snapshot_id;    /* Zero unless it is ready. */
	uint64 last_use;
	cl_query *query;
	int num_fields;
	cl_value *values;

	/* The query's present batch. */
	uint32 num_rows;
	int64 *row_ids;
	cl_vector *columns;
} Fetcher;

static Fetcher fetchers[MAX_FETCHERS];

static int64 expected[MAX_EXPECTED_ROWS];
static int num_expected;

static void
close_fetcher(Fetcher *fetcher)
{
	if (fetcher->context != NULL)
		MemoryContextDelete(fetcher->context);
	*fetcher = (Fetcher){0};
}

static void
open_fetcher(Fetcher *fetcher, const cl_snapshot *snapshot)
{
	const cl_schema *schema = cl_snapshot_schema(snapshot);
	cl_source **source;
	cl_query **query;

	close_fetcher(fetcher);
	fetcher->context =
	    AllocSetContextCreate(TopTransactionContext, "carbonlake fetch", ALLOCSET_SMALL_SIZES);
	source = LAKE_OWNER(cl_source, fetcher->context);
	query = LAKE_OWNER(cl_query, fetcher->context);
	lake_check(cl_source_create(snapshot, schema, source));
	lake_check(cl_query_create(query));
	for (int i = 0; i < schema->num_fields; i++)
	{
		const cl_expr *column;

		lake_check(cl_query_column(*query, i, &schema->fields[i].type, &column));
		lake_check(cl_query_will_read(*query, i));
	}
	lake_check(cl_query_start(*query, *source, false));
	fetcher->query = *query;
	fetcher->num_fields = schema->num_fields;
	fetcher->values = MemoryContextAlloc(fetcher->context, schema->num_fields * sizeof(cl_value));
	fetcher->row_ids = MemoryContextAlloc(fetcher->context, MAX_EXPECTED_ROWS * sizeof(int64));
	fetcher->columns = MemoryContextAlloc(fetcher->context, schema->num_fields * sizeof(cl_vector));
}

static Fetcher *
find_fetcher(const CommittedRow *row)
{
	Fetcher *oldest = &fetchers[0];

	for (int i = 0; i < MAX_FETCHERS; i++)
	{
		if (fetchers[i].snapshot_id == row->snapshot_id)
			return &fetchers[i];
		if (fetchers[i].last_use < oldest->last_use)
			oldest = &fetchers[i];
	}
	open_fetcher(oldest, row->snapshot);
	return oldest;
}

void
fetch_expect(const int64 *row_ids, int count)
{
	num_expected = Min(count, MAX_EXPECTED_ROWS);
	memcpy(expected, row_ids, num_expected * sizeof(int64));
}

/* The place of an id among ascending ones, or -1. */
static int
find_id(const int64 *ids, int count, int64 id)
{
	int low = 0;

	for (int high = count; low < high;)
	{
		int middle = (low + high) / 2;

		if (ids[middle] < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && ids[low] == id ? low : -1;
}

/* Reads a row, and those expected after it. */
static void
read_batch(Fetcher *fetcher, int64 row_id)
{
	int first = find_id(expected, num_expected, row_id);
	const int64 *ids = first >= 0 ? &expected[first] : &row_id;

	lake_check(cl_query_fetch(fetcher->query, ids, first >= 0 ? num_expected - first : 1,
	                          &fetcher->num_rows));
	memcpy(fetcher->row_ids, ids, fetcher->num_rows * sizeof(int64));
	for (int i = 0; fetcher->num_rows > 0 && i < fetcher->num_fields; i++)
	{
		cl_status status = cl_query_output(fetcher->query, i, &fetcher->columns[i]);

		if (unlikely(status != CL_OK))
			lake_check(status);
	}
}

const cl_value *
fetch_committed_row(const CommittedRow *row)
{
	static uint64 num_uses;
	Fetcher *fetcher = find_fetcher(row);
	int place = find_id(fetcher->row_ids, (int) fetcher->num_rows, row->row_id);

	if (place < 0)
	{
		/* A query that has failed cannot go on. */
		fetcher->snapshot_id = 0;
		read_batch(fetcher, row->row_id);
		place = 0;
	}
	fetcher->snapshot_id = row->snapshot_id;
	fetcher->last_use = ++num_uses;
	if (fetcher->num_rows == 0)
		return NULL;
	for (int i = 0; i < fetcher->num_fields; i++)
		cl_vector_value(&fetcher->columns[i], place, &fetcher->values[i]);
	return fetcher->values;
}

void
fetch_end(void)
{
	num_expected = 0;
	for (int i = 0; i < MAX_FETCHERS; i++)
		close_fetcher(&fetchers[i]);
}
