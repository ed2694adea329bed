/* Makes Datums of the rows that a pipeline with joins returns. */
#pragma once

#include "pg/scan/cursor.h"

typedef struct JoinRows JoinRows;

/* Asks the builder's query for these Vars and NULLs. Lives in the current memory context. */
extern JoinRows *join_rows_describe(QueryBuilder *builder, List *vars);

/* A bound on the query's outputs. */
extern int join_rows_num_outputs(const JoinRows *rows);

/* Sets the slot's first values to the cursor's row. */
extern void join_rows_store(const JoinRows *rows, Cursor *cursor, TupleTableSlot *slot);
