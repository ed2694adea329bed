/* What has become of pending rows, by arrival number. Rows that nothing happens to cost nothing. */
#pragma once

#include "carbonlake.h"
#include "pg/write/command.h"

typedef struct RowMarks RowMarks;

/* Ascending ranges. Start with zeros. */
typedef struct RangeList
{
	cl_row_range *ranges;
	int count;
	int capacity;
} RangeList;

/* Lives in the current memory context. */
extern RowMarks *marks_create(void);

/* The row must not be deleted yet. */
extern void marks_delete(RowMarks *marks, uint64 arrival, Deleter deleter);
extern Deleter marks_find_deleter(const RowMarks *marks, uint64 arrival);
extern uint64 marks_count_deleted(const RowMarks *marks);

/* Brings back the rows that an aborted subtransaction deleted. Cannot fail. */
extern void marks_roll_back(RowMarks *marks, SubTransactionId aborted);

/* Appends the parts of `range` that `snapshot` does not see deleted, in the current context. */
extern void marks_list_live(const RowMarks *marks, cl_row_range range, Snapshot snapshot,
                            RangeList *out);

/* A successor is a new version of a committed row. The count leaves out deleted ones. */
extern void marks_set_successor(RowMarks *marks, uint64 arrival);
extern bool marks_is_successor(const RowMarks *marks, uint64 arrival);
extern int64 marks_count_successors(const RowMarks *marks, cl_row_range range);
