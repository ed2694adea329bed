#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/native/location.h"
#include "pg/native/options.h"
#include "pg/native/pending.h"
#include "pg/native/source.h"
#include "pg/native/tid.h"
#include "pg/types/types.h"

/* A statement that inserts fewer rows leaves them for the commit to sort. */
#define MIN_LOAD_ROWS 10000

/*
 * Consecutive rows from one command and subtransaction. Commands do not come in order, because a
 * function's INSERT can interrupt its caller's.
 */
typedef struct Run
{
	cl_row_range rows;
	CommandId command;
	CommandId max_command; /* Of this run and those before it. */
	SubTransactionId subtransaction;
} Run;

typedef struct PendingColumn
{
	int attribute; /* Its number less one. */
	DatumWriter *writer;
	DatumReader *reader; /* Made by the first fetch. */
} PendingColumn;

struct PendingRows
{
	MemoryContext context;
	MemoryContext row_context;
	cl_pending *core;
	const cl_schema *schema;
	PendingColumn *columns; /* One for each field, as are the values. */
	cl_value *values;

	Run *runs; /* In order of arrival. */
	int num_runs;
	int max_runs;
	uint64 num_rows;
	uint64 loaded_until; /* The arrival number after the last bulk load. */
};

static void
create_columns(PendingRows *rows, Relation relation)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	const int *fields = source_map_fields(relation, rows->schema);

	rows->columns = palloc0(rows->schema->num_fields * sizeof(PendingColumn));
	rows->values = palloc0(rows->schema->num_fields * sizeof(cl_value));
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (fields[i] < 0)
			continue;
		rows->columns[fields[i]].attribute = i;
		rows->columns[fields[i]].writer = datum_writer_create(
		    pstrdup(NameStr(attribute->attname)), &rows->schema->fields[fields[i]],
		    attribute->atttypid, attribute->atttypmod);
	}
}

PendingRows *
pending_create(Relation relation, const NativeTable *table, MemoryContext parent)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake pending", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	PendingRows *rows = palloc0(sizeof(PendingRows));
	cl_pending **core = LAKE_OWNER(cl_pending, context);
	cl_write_options options;

	rows->context = context;
	rows->row_context = AllocSetContextCreate(context, "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	rows->schema = source_newest_schema(relation, table);
	rows->max_runs = 8;
	rows->runs = palloc(rows->max_runs * sizeof(Run));
	create_columns(rows, relation);

	options = options_read(relation, rows->schema).write;
	options.location = table->path;
	options.file_prefix =
	    psprintf("part-" UINT64_FORMAT "-", U64FromFullTransactionId(GetTopFullTransactionId()));
	options.temp_prefix = location_temp_prefix();
	lake_check(cl_pending_create(rows->schema, &options, core));
	rows->core = *core;

	MemoryContextSwitchTo(previous);
	MemoryContextSetParent(context, parent);
	return rows;
}

void
pending_free(PendingRows *rows)
{
	MemoryContextDelete(rows->context);
}

/* The run that the next row joins. */
static Run *
current_run(PendingRows *rows, CommandId command)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	uint64 next = cl_pending_next_arrival(rows->core);
	CommandId max_command = command;

	if (rows->num_runs > 0)
	{
		Run *last = &rows->runs[rows->num_runs - 1];

		if (last->command == command && last->subtransaction == subtransaction &&
		    last->rows.end == next)
			return last;
		max_command = Max(command, last->max_command);
	}
	if (rows->num_runs == rows->max_runs)
	{
		rows->runs = repalloc_huge(rows->runs, sizeof(Run) * 2 * rows->max_runs);
		rows->max_runs *= 2;
	}
	rows->runs[rows->num_runs] = (Run){{next, next}, command, max_command, subtransaction};
	return &rows->runs[rows->num_runs++];
}

static void
append_row(PendingRows *rows, TupleTableSlot *slot)
{
	const int num_fields = rows->schema->num_fields;
	cl_status status;

	slot_getallattrs(slot);
	for (int i = 0; i < num_fields; i++)
	{
		const PendingColumn *column = &rows->columns[i];
		cl_value *value = &rows->values[i];

		value->is_null = slot->tts_isnull[column->attribute];
		if (!value->is_null)
			datum_write(column->writer, slot->tts_values[column->attribute], value);
	}
	status = cl_pending_append(rows->core, rows->values);
	if (unlikely(status != CL_OK))
		lake_check(status);
}

void
pending_insert(PendingRows *rows, TupleTableSlot **slots, int num_slots, CommandId command)
{
	Run *run = current_run(rows, command);
	MemoryContext previous = MemoryContextSwitchTo(rows->row_context);

	for (int i = 0; i < num_slots; i++)
	{
		append_row(rows, slots[i]);
		MemoryContextReset(rows->row_context);
		tid_from_arrival(run->rows.end++, &slots[i]->tts_tid);
		rows->num_rows++;
	}
	MemoryContextSwitchTo(previous);
}

void
pending_roll_back(PendingRows *rows, SubTransactionId aborted)
{
	int kept = rows->num_runs;

	while (kept > 0 && rows->runs[kept - 1].subtransaction >= aborted)
	{
		kept--;
		rows->num_rows -= rows->runs[kept].rows.end - rows->runs[kept].rows.begin;
	}
	if (kept < rows->num_runs)
		cl_pending_discard_from(rows->core, rows->runs[kept].rows.begin);
	rows->num_runs = kept;
}

uint64
pending_count(const PendingRows *rows)
{
	return rows->num_rows;
}

static bool
sees_command(Snapshot snapshot, CommandId command)
{
	return snapshot == NULL || !IsMVCCSnapshot(snapshot) || command < snapshot->curcid;
}

static int
compare_arrival_to_run(const void *key, const void *element)
{
	uint64 arrival = *(const uint64 *) key;
	const Run *run = element;

	if (arrival < run->rows.begin)
		return -1;
	return arrival < run->rows.end ? 0 : 1;
}

bool
pending_is_visible(const PendingRows *rows, uint64 arrival, Snapshot snapshot)
{
	const Run *run =
	    bsearch(&arrival, rows->runs, rows->num_runs, sizeof(Run), compare_arrival_to_run);

	return run != NULL && sees_command(snapshot, run->command);
}

void
pending_add_to_source(PendingRows *rows, Snapshot snapshot, cl_source *source)
{
	int prefix = rows->num_runs;
	cl_row_range *visible;
	int count = 0;

	/*
	 * Most snapshots see all but the last few runs. Those before make one range, from which the
	 * core leaves out what was discarded.
	 */
	while (prefix > 0 && !sees_command(snapshot, rows->runs[prefix - 1].max_command))
		prefix--;
	visible =
	    palloc_extended((rows->num_runs - prefix + 1) * sizeof(cl_row_range), MCXT_ALLOC_HUGE);
	if (prefix > 0)
		visible[count++] = (cl_row_range){0, rows->runs[prefix - 1].rows.end};

	for (int i = prefix; i < rows->num_runs; i++)
	{
		const Run *run = &rows->runs[i];

		if (!sees_command(snapshot, run->command))
			continue;
		if (count > 0 && visible[count - 1].end == run->rows.begin)
			visible[count - 1].end = run->rows.end;
		else
			visible[count++] = run->rows;
	}
	if (count > 0)
		lake_check(cl_source_add_pending(source, rows->core, visible, count));
	pfree(visible);
}

static const DatumReader *
column_reader(PendingRows *rows, int field, TupleDesc descriptor)
{
	PendingColumn *column = &rows->columns[field];

	if (column->reader == NULL)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, column->attribute);
		MemoryContext previous = MemoryContextSwitchTo(rows->context);

		/* The table's own types are read as they are stored. */
		cl_type *read_as = palloc(sizeof(cl_type));

		column->reader =
		    datum_reader_create(pstrdup(NameStr(attribute->attname)), &rows->schema->fields[field],
		                        attribute->atttypid, attribute->atttypmod, read_as);
		MemoryContextSwitchTo(previous);
	}
	return column->reader;
}

void
pending_fetch(PendingRows *rows, uint64 arrival, TupleTableSlot *slot)
{
	TupleDesc descriptor = slot->tts_tupleDescriptor;
	MemoryContext previous = MemoryContextSwitchTo(rows->row_context);

	lake_check(cl_pending_fetch(rows->core, arrival, rows->values));
	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, descriptor->natts * sizeof(bool));
	for (int i = 0; i < rows->schema->num_fields; i++)
	{
		int attribute = rows->columns[i].attribute;

		if (rows->values[i].is_null)
			continue;
		slot->tts_values[attribute] =
		    datum_read(column_reader(rows, i, descriptor), &rows->values[i]);
		slot->tts_isnull[attribute] = false;
	}
	ExecMaterializeSlot(ExecStoreVirtualTuple(slot));
	MemoryContextSwitchTo(previous);
	MemoryContextReset(rows->row_context);
}

void
pending_end_load(PendingRows *rows, CommandId first_command)
{
	uint64 loaded = 0;

	for (int i = rows->num_runs - 1; i >= 0 && rows->runs[i].command >= first_command; i--)
	{
		const cl_row_range *range = &rows->runs[i].rows;

		if (range->end <= rows->loaded_until)
			break;
		loaded += range->end - Max(range->begin, rows->loaded_until);
	}
	if (loaded < MIN_LOAD_ROWS)
		return;
	lake_check(cl_pending_end_load(rows->core));
	rows->loaded_until = cl_pending_next_arrival(rows->core);
}

void
pending_finish(PendingRows *rows, const cl_data_file **files, int *num_files)
{
	lake_check(cl_pending_finish(rows->core, files, num_files));
}

void
pending_keep_files(PendingRows *rows)
{
	cl_pending_keep_files(rows->core);
}
