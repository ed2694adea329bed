#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg/write/marks.h"

#define PAGE_ROWS 1024

#define MARK_KIND 0x3 /* The DeletionKind. */
#define MARK_DELETED 0x4
#define MARK_SUCCESSOR 0x8

typedef struct MarkPage
{
	int num_deleted;
	uint8 flags[PAGE_ROWS];
	CommandId deleted_by[PAGE_ROWS];
} MarkPage;

/* Consecutive rows that one subtransaction deleted. */
typedef struct Undo
{
	cl_row_range rows;
	SubTransactionId subtransaction;
} Undo;

struct RowMarks
{
	MemoryContext context;
	MarkPage **pages; /* NULL for those without a mark. */
	uint64 num_pages;
	uint64 num_deleted;

	Undo *undos; /* Oldest first. */
	uint64 num_undos;
	uint64 max_undos;
};

RowMarks *
marks_create(void)
{
	RowMarks *marks = palloc0(sizeof(RowMarks));

	marks->context = CurrentMemoryContext;
	marks->num_pages = 1;
	marks->pages = palloc0(sizeof(MarkPage *));
	marks->max_undos = 1;
	marks->undos = palloc(sizeof(Undo));
	return marks;
}

static MarkPage *
find_page(const RowMarks *marks, uint64 arrival)
{
	return arrival / PAGE_ROWS < marks->num_pages ? marks->pages[arrival / PAGE_ROWS] : NULL;
}

static MarkPage *
open_page(RowMarks *marks, uint64 arrival)
{
	uint64 index = arrival / PAGE_ROWS;

	if (index >= marks->num_pages)
	{
		marks->pages = repalloc_huge(marks->pages, 2 * index * sizeof(MarkPage *));
		while (marks->num_pages < 2 * index)
			marks->pages[marks->num_pages++] = NULL;
	}
	if (marks->pages[index] == NULL)
		marks->pages[index] = MemoryContextAllocZero(marks->context, sizeof(MarkPage));
	return marks->pages[index];
}

static uint8
row_flags(const RowMarks *marks, uint64 arrival)
{
	const MarkPage *page = find_page(marks, arrival);

	return page != NULL ? page->flags[arrival % PAGE_ROWS] : 0;
}

static void
remember_undo(RowMarks *marks, uint64 arrival)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();

	if (subtransaction == TopSubTransactionId)
		return;
	if (marks->num_undos > 0)
	{
		Undo *last = &marks->undos[marks->num_undos - 1];

		if (last->subtransaction == subtransaction && last->rows.end == arrival)
		{
			last->rows.end++;
			return;
		}
	}
	if (marks->num_undos == marks->max_undos)
	{
		marks->undos = repalloc_huge(marks->undos, 2 * marks->max_undos * sizeof(Undo));
		marks->max_undos *= 2;
	}
	marks->undos[marks->num_undos++] = (Undo){{arrival, arrival + 1}, subtransaction};
}

void
marks_delete(RowMarks *marks, uint64 arrival, Deleter deleter)
{
	MarkPage *page = open_page(marks, arrival);

	remember_undo(marks, arrival);
	page->flags[arrival % PAGE_ROWS] |= MARK_DELETED | deleter.kind;
	page->deleted_by[arrival % PAGE_ROWS] = deleter.command;
	page->num_deleted++;
	marks->num_deleted++;
}

Deleter
marks_find_deleter(const RowMarks *marks, uint64 arrival)
{
	const MarkPage *page = find_page(marks, arrival);

	if (page == NULL || !(page->flags[arrival % PAGE_ROWS] & MARK_DELETED))
		return NO_DELETER;
	return (Deleter){page->deleted_by[arrival % PAGE_ROWS],
	                 page->flags[arrival % PAGE_ROWS] & MARK_KIND};
}

uint64
marks_count_deleted(const RowMarks *marks)
{
	return marks->num_deleted;
}

void
marks_roll_back(RowMarks *marks, SubTransactionId aborted)
{
	while (marks->num_undos > 0 && marks->undos[marks->num_undos - 1].subtransaction >= aborted)
	{
		cl_row_range rows = marks->undos[--marks->num_undos].rows;

		for (uint64 arrival = rows.begin; arrival < rows.end; arrival++)
		{
			MarkPage *page = marks->pages[arrival / PAGE_ROWS];

			page->flags[arrival % PAGE_ROWS] &= MARK_SUCCESSOR;
			page->num_deleted--;
			marks->num_deleted--;
		}
	}
}

static void
append_range(RangeList *list, uint64 begin, uint64 end)
{
	if (list->count > 0 && list->ranges[list->count - 1].end == begin)
	{
		list->ranges[list->count - 1].end = end;
		return;
	}
	if (list->count == list->capacity)
	{
		if (list->capacity > PG_INT32_MAX / 2)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			        errmsg("cannot delete so many of a transaction's own rows from a lake table"));
		list->capacity = Max(2 * list->capacity, 8);
		list->ranges = list->count == 0
		                   ? palloc(list->capacity * sizeof(cl_row_range))
		                   : repalloc_huge(list->ranges, list->capacity * sizeof(cl_row_range));
	}
	list->ranges[list->count++] = (cl_row_range){begin, end};
}

void
marks_list_live(const RowMarks *marks, cl_row_range range, Snapshot snapshot, RangeList *out)
{
	uint64 arrival = range.begin;

	while (arrival < range.end)
	{
		const MarkPage *page = find_page(marks, arrival);
		uint64 page_end = Min(range.end, (arrival / PAGE_ROWS + 1) * PAGE_ROWS);

		if (page == NULL || page->num_deleted == 0)
		{
			append_range(out, arrival, page_end);
			arrival = page_end;
			continue;
		}
		for (; arrival < page_end; arrival++)
		{
			if (!(page->flags[arrival % PAGE_ROWS] & MARK_DELETED) ||
			    !sees_command(snapshot, page->deleted_by[arrival % PAGE_ROWS]))
				append_range(out, arrival, arrival + 1);
		}
	}
}

void
marks_set_successor(RowMarks *marks, uint64 arrival)
{
	open_page(marks, arrival)->flags[arrival % PAGE_ROWS] |= MARK_SUCCESSOR;
}

bool
marks_is_successor(const RowMarks *marks, uint64 arrival)
{
	return (row_flags(marks, arrival) & MARK_SUCCESSOR) != 0;
}

int64
marks_count_successors(const RowMarks *marks, cl_row_range range)
{
	uint64 end = Min(range.end, marks->num_pages * PAGE_ROWS);
	int64 count = 0;

	for (uint64 arrival = range.begin; arrival < end; arrival++)
		count += row_flags(marks, arrival) == MARK_SUCCESSOR;
	return count;
}
