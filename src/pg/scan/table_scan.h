/* Reads whole rows of a lake table, for callers without a plan: COPY TO, ANALYZE, rewrites. */
#pragma once

#include "executor/tuptable.h"

#include "pg/relation.h"

typedef struct TableScan TableScan;

/*
 * Starts a scan that lives in the current memory context. With a positive `sample_rows`, of about
 * `total_rows`, it returns a random sample of about that many.
 */
extern TableScan *table_scan_begin(Relation relation, LakeSource *source, double sample_rows,
                                   double total_rows);

/*
 * Stores the next row, by the slot's descriptor, as a virtual tuple with its TID. The values last
 * until the next call. At the end it clears the slot and returns false.
 */
extern bool table_scan_next(TableScan *scan, TupleTableSlot *slot);

/* Releases the scan's memory early. */
extern void table_scan_end(TableScan *scan);
