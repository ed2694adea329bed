/* Reads committed rows one at a time, keeping the last few tables' pages at hand. */
#pragma once

#include "pg/write/tid.h"

/* A value for each field, or NULL if the file has no such row. They last until the next call. */
extern const cl_value *fetch_committed_row(const CommittedRow *row);

/* Releases the pages. Cannot fail. */
extern void fetch_end(void);
