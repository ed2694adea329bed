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
} Fetcher;

static Fetcher fetchers[MAX_FETCHERS];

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

const cl_value *
fetch_committed_row(const CommittedRow *row)
{
	static uint64 num_uses;
	Fetcher *fetcher = find_fetcher(row);
	bool found;

	/* A query that has failed cannot go on. */
	fetcher->snapshot_id = 0;
	lake_check(cl_query_fetch(fetcher->query, row->row_id, &found));
	for (int i = 0; found && i < fetcher->num_fields; i++)
	{
		cl_vector vector;
		cl_status status = cl_query_output(fetcher->query, i, &vector);

		if (unlikely(status != CL_OK))
			lake_check(status);
		cl_vector_value(&vector, 0, &fetcher->values[i]);
	}
	fetcher->snapshot_id = row->snapshot_id;
	fetcher->last_use = ++num_uses;
	return found ? fetcher->values : NULL;
}

void
fetch_end(void)
{
	for (int i = 0; i < MAX_FETCHERS; i++)
		close_fetcher(&fetchers[i]);
}
