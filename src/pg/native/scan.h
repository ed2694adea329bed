/* The access method's reading callbacks. Planned queries use the custom scan instead. */
#pragma once

#include "access/tableam.h"

#include "pg/compat.h"

extern TableScanDesc scan_begin(Relation relation, Snapshot snapshot, int num_keys,
                                struct ScanKeyData *keys, ParallelTableScanDesc parallel,
                                uint32 flags);
extern void scan_end(TableScanDesc base);
extern void scan_restart(TableScanDesc base, struct ScanKeyData *keys, bool set_params,
                         bool allow_strategy, bool allow_sync, bool allow_pagemode);
extern bool scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot);

extern bool scan_analyze_next_block(TableScanDesc base, ANALYZE_BLOCK_ARGS);
extern bool scan_analyze_next_row(TableScanDesc base, TransactionId oldest_xmin, double *live_rows,
                                  double *dead_rows, TupleTableSlot *slot);

/*
 * The blocks that `rows` rows would fill in a heap. ANALYZE shares its sample among partitions by
 * their blocks, so the compressed size would give lake tables too little of it.
 */
extern BlockNumber scan_virtual_blocks(Relation relation, double rows);
