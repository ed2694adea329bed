#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg/lake.h"
#include "pg/write/pending.h"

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

struct PendingRows
{
	MemoryContext context;
	cl_pending *core;
	cl_value *fetched; /* One for each field. */
	RowMarks *marks;

	Run *runs; /* In order of arrival. */
	int num_runs;
	int max_runs;
	uint64 num_rows;
	uint64 loaded_until; /* The arrival number after the last bulk load. */
};

PendingRows *
pending_create(const cl_schema *schema, const cl_write_options *table_options,
               const cl_pending *model, MemoryContext parent)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake pending", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	PendingRows *rows = palloc0(sizeof(PendingRows));
	cl_pending **core = LAKE_OWNER(cl_pending, context);
	cl_write_options options = *table_options;

	rows->context = context;
	rows->fetched = palloc0(schema->num_fields * sizeof(cl_value));
	rows->marks = marks_create();
	rows->max_runs = 8;
	rows->runs = palloc(rows->max_runs * sizeof(Run));

	options.file_prefix =
	    psprintf("part-" UINT64_FORMAT "-", U64FromFullTransactionId(GetTopFullTransactionId()));
	lake_check(model != NULL ? cl_pending_create_like(model, &options, core)
	                         : cl_pending_create(schema, &options, core));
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

uint64
pending_insert(PendingRows *rows, const cl_value *row, CommandId command)
{
	Run *run = current_run(rows, command);
	cl_status status = cl_pending_append(rows->core, row);

	if (unlikely(status != CL_OK))
		lake_check(status);
	rows->num_rows++;
	return run->rows.end++;
}

RowMarks *
pending_marks(const PendingRows *rows)
{
	return rows->marks;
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
	marks_roll_back(rows->marks, aborted);
}

uint64
pending_count(const PendingRows *rows)
{
	return rows->num_rows - marks_count_deleted(rows->marks);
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
pending_was_inserted(const PendingRows *rows, uint64 arrival, Snapshot snapshot)
{
	const Run *run =
	    bsearch(&arrival, rows->runs, rows->num_runs, sizeof(Run), compare_arrival_to_run);

	return run != NULL && sees_command(snapshot, run->command);
}

/* Leaves in the ranges what was discarded, as the core knows that. */
static RangeList
visible_rows(const PendingRows *rows, Snapshot snapshot)
{
	int prefix = rows->num_runs;
	RangeList visible = {0};

	/* Most snapshots see all but the last few runs. */
	while (prefix > 0 && !sees_command(snapshot, rows->runs[prefix - 1].max_command))
		prefix--;
	if (prefix > 0)
		marks_list_live(rows->marks, (cl_row_range){0, rows->runs[prefix - 1].rows.end}, snapshot,
		                &visible);
	for (int i = prefix; i < rows->num_runs; i++)
	{
		if (sees_command(snapshot, rows->runs[i].command))
			marks_list_live(rows->marks, rows->runs[i].rows, snapshot, &visible);
	}
	return visible;
}

void
pending_add_to_source(PendingRows *rows, Snapshot snapshot, cl_source *source)
{
	RangeList visible = visible_rows(rows, snapshot);

	if (visible.count == 0)
		return;
	lake_check(cl_source_add_pending(source, rows->core, visible.ranges, visible.count));
	pfree(visible.ranges);
}

const cl_value *
pending_fetch(PendingRows *rows, uint64 arrival)
{
	lake_check(cl_pending_fetch(rows->core, arrival, rows->fetched));
	return rows->fetched;
}

bool
pending_visit(PendingRows *rows, RowVisitor visit, void *argument)
{
	RangeList live = {0};

	for (int i = 0; i < rows->num_runs; i++)
		marks_list_live(rows->marks, rows->runs[i].rows, NULL, &live);
	for (int i = 0; i < live.count; i++)
	{
		for (uint64 arrival = live.ranges[i].begin; arrival < live.ranges[i].end; arrival++)
		{
			if (!visit(pending_fetch(rows, arrival), argument))
				return false;
		}
	}
	return true;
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

int64
pending_count_successors(const PendingRows *rows)
{
	int64 count = 0;

	for (int i = 0; i < rows->num_runs; i++)
		count += marks_count_successors(rows->marks, rows->runs[i].rows);
	return count;
}

cl_pending *
pending_settle(PendingRows *rows)
{
	if (marks_count_deleted(rows->marks) > 0)
	{
		RangeList live = visible_rows(rows, NULL);

		lake_check(cl_pending_keep_only(rows->core, live.ranges, live.count));
	}
	return rows->core;
}

void
pending_keep_files(PendingRows *rows)
{
	cl_pending_keep_files(rows->core);
}
