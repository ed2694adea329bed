/* Steps through the result of a query of the core, row by row, and makes Datums of it. */
#pragma once

#include "pg/pushdown/builder.h"

typedef struct Cursor Cursor;

/* Starts the builder's query, which has `num_outputs`. Lives in the current memory context. */
extern Cursor *cursor_start(const QueryBuilder *builder, int num_outputs, bool count_pages);

/* Moves to the next row. False at the end, and from then on. */
extern bool cursor_next(Cursor *cursor);

extern void cursor_value(Cursor *cursor, int output, cl_value *value);

/*
 * The Datum is in the current memory context, or is shared by the rows with the same dictionary
 * code and lasts until the next row. Each output always takes the same reader.
 */
extern Datum cursor_datum(Cursor *cursor, int output, const DatumReader *reader, bool *is_null);

/* Stores some columns, given as attribute numbers, of the builder's table in a virtual slot. */
extern void cursor_store_columns(Cursor *cursor, const List *attnums, TupleTableSlot *slot);

/* For a query of rows, on the first row of a batch: tells fetch_expect() the batch's ids. */
extern void cursor_announce_rows(Cursor *cursor);

/* For a query of rows. Leaves the slot's TID invalid if the table has none. */
extern void cursor_store_tid(Cursor *cursor, TupleTableSlot *slot);
