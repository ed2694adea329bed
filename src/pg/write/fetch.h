/* Reads committed rows one at a time, keeping the last few tables' pages at hand. */
#pragma once

#include "pg/write/tid.h"

/* A value for each field, or NULL if the file has no such row. They last until the next call. */
extern const cl_value *fetch_committed_row(const CommittedRow *row);

/* The most ids that fetch_expect() takes. */
#define MAX_EXPECTED_ROWS 4096

/*
 * A hint that the rows with these ids will be fetched next, in this order. They are then picked out
 * of their pages together, which costs far less than decoding the pages.
 */
extern void fetch_expect(const int64 *row_ids, int count);

/* Releases the pages. Cannot fail. */
extern void fetch_end(void);
