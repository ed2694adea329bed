/*
 * Scans one of the extension's own heap tables in the order of its primary key. Privileges, row
 * security and search_path play no part. An abort releases whatever a scan holds.
 */
#pragma once

#include "access/genam.h"
#include "access/relscan.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct KeyScan
{
	Relation heap;
	Relation index;
	SysScanDesc rows; /* Its slot holds the row that key_scan_next() last returned. */
} KeyScan;

/* The caller opens `heap`, and closes it after the scan. The keys name the heap's columns. */
extern KeyScan key_scan_begin(Relation heap, Snapshot snapshot, int num_keys, ScanKey keys);

/* The next row, which lasts until the next call, or NULL. */
extern HeapTuple key_scan_next(KeyScan *scan, ScanDirection direction);

extern void key_scan_end(KeyScan *scan);
