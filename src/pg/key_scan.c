#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/key_scan.h"

KeyScan
key_scan_begin(Relation heap, Snapshot snapshot, int num_keys, ScanKey keys)
{
	Oid key = compat_primary_key(heap);
	KeyScan scan = {.heap = heap};

	if (!OidIsValid(key))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the extension's table \"carbonlake.%s\" has lost its primary key",
		               RelationGetRelationName(heap)));
	scan.index = index_open(key, AccessShareLock);
	scan.rows = systable_beginscan_ordered(heap, scan.index, snapshot, num_keys, keys);
	return scan;
}

HeapTuple
key_scan_next(KeyScan *scan, ScanDirection direction)
{
	CHECK_FOR_INTERRUPTS();
	return systable_getnext_ordered(scan->rows, direction);
}

void
key_scan_end(KeyScan *scan)
{
	systable_endscan_ordered(scan->rows);
	index_close(scan->index, AccessShareLock);
}
