#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/lake.h"
#include "pg/scan/cursor.h"
#include "pg/write/fetch.h"

/* A dictionary's Datums are kept if it has at most this many entries for each row of a batch. */
#define MAX_ENTRIES_PER_ROW 4

typedef struct Output
{
	uint64 batch; /* The one that `vector` belongs to. */
	cl_vector vector;

	/* The Datums made so far from one dictionary's entries; zero for the others. */
	uint64 dictionary_id;
	Datum *entries;
	MemoryContext entry_context;
} Output;

struct Cursor
{
	const QueryBuilder *builder;
	MemoryContext context;
	uint64 batch; /* Counts from 1. */
	uint32 num_rows;
	uint32 row;
	Output outputs[FLEXIBLE_ARRAY_MEMBER];
};

Cursor *
cursor_start(const QueryBuilder *builder, int num_outputs, bool count_pages)
{
	Cursor *cursor = palloc0(offsetof(Cursor, outputs) + num_outputs * sizeof(Output));

	lake_check(cl_query_start(builder->query, builder->source->source, count_pages));
	cursor->builder = builder;
	cursor->context = CurrentMemoryContext;
	return cursor;
}

bool
cursor_next(Cursor *cursor)
{
	CHECK_FOR_INTERRUPTS();
	if (++cursor->row < cursor->num_rows)
		return true;
	lake_check(cl_query_next(cursor->builder->query, &cursor->num_rows));
	cursor->batch++;
	cursor->row = 0;
	return cursor->num_rows > 0;
}

static inline Output *
load_output(Cursor *cursor, int index)
{
	Output *output = &cursor->outputs[index];

	if (unlikely(output->batch != cursor->batch))
	{
		lake_check(cl_query_output(cursor->builder->query, index, &output->vector));
		output->batch = cursor->batch;
	}
	return output;
}

void
cursor_value(Cursor *cursor, int output, cl_value *value)
{
	cl_vector_value(&load_output(cursor, output)->vector, cursor->row, value);
}

static void
start_dictionary(Cursor *cursor, Output *output)
{
	if (output->entry_context == NULL)
		output->entry_context =
		    AllocSetContextCreate(cursor->context, "carbonlake dictionary", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(output->entry_context);
	output->entries = MemoryContextAllocZero(output->entry_context,
	                                         output->vector.dictionary_size * sizeof(Datum));
	output->dictionary_id = output->vector.dictionary_id;
}

Datum
cursor_datum(Cursor *cursor, int index, const DatumReader *reader, bool *is_null)
{
	Output *output = load_output(cursor, index);
	const cl_vector *vector = &output->vector;
	MemoryContext previous;
	Datum *entry = NULL;
	cl_value value;

	if (vector->codes != NULL)
	{
		if (unlikely(output->dictionary_id != vector->dictionary_id) &&
		    vector->dictionary_size <= MAX_ENTRIES_PER_ROW * cursor->num_rows)
			start_dictionary(cursor, output);
		if (output->dictionary_id == vector->dictionary_id)
			entry = &output->entries[vector->codes[cursor->row]];
	}
	*is_null = false;
	if (entry != NULL && *entry != 0)
		return *entry;

	cl_vector_value(vector, cursor->row, &value);
	*is_null = value.is_null;
	if (value.is_null)
		return 0;
	if (entry == NULL)
		return datum_read(reader, &value);
	previous = MemoryContextSwitchTo(output->entry_context);
	*entry = datum_read(reader, &value);
	MemoryContextSwitchTo(previous);
	return *entry;
}

void
cursor_store_columns(Cursor *cursor, const List *attnums, TupleTableSlot *slot)
{
	const ListCell *cell;

	foreach (cell, attnums)
	{
		int index = lfirst_int(cell) - 1;
		const QueryColumn *column = &cursor->builder->columns[index];

		slot->tts_values[index] =
		    cursor_datum(cursor, column->output, column->reader, &slot->tts_isnull[index]);
	}
}

void
cursor_announce_rows(Cursor *cursor)
{
	const cl_vector *vector;
	int64 *ids;

	if (cursor->row > 0)
		return;
	vector = &load_output(cursor, cursor->builder->num_columns)->vector;
	ids = palloc(cursor->num_rows * sizeof(int64));
	for (uint32 row = 0; row < cursor->num_rows; row++)
	{
		cl_value id;

		cl_vector_value(vector, row, &id);
		ids[row] = id.int64;
	}
	fetch_expect(ids, (int) cursor->num_rows);
	pfree(ids);
}

void
cursor_store_tid(Cursor *cursor, TupleTableSlot *slot)
{
	LakeSource *source = cursor->builder->source;
	cl_value id;

	if (source->row_tid == NULL)
		return;
	cursor_value(cursor, cursor->builder->num_columns, &id);
	source->row_tid(source, id.int64, &slot->tts_tid);
}
