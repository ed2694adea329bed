/* Reads single rows by TID, for triggers, foreign keys and READ COMMITTED's rechecks. */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg/native/changes.h"
#include "pg/native/scan.h"
#include "pg/native/source.h"
#include "pg/native/tid.h"
#include "pg/scan/table_scan.h"

/* A committed row goes only by TRUNCATE, which waits for the transactions that hold its TID. */
bool
scan_is_visible(Relation relation, ItemPointer tid, Snapshot snapshot)
{
	const TableChanges *changes = changes_find(RelationGetRelid(relation));
	uint64 arrival;
	int64 version;
	int64 row_id;

	if (tid_to_arrival(tid, &arrival))
		return changes_rows(changes) != NULL &&
		       pending_is_visible(changes_rows(changes), arrival, snapshot);
	return !changes_truncated(changes) &&
	       tid_to_row_id(RelationGetRelid(relation), tid, &version, &row_id);
}

static bool
fetch_committed_row(Relation relation, ItemPointer tid, TupleTableSlot *slot)
{
	MemoryContext context;
	MemoryContext previous;
	LakeSource *source;
	TableScan *scan;
	bool found;
	int64 version;
	int64 row_id;

	if (!tid_to_row_id(RelationGetRelid(relation), tid, &version, &row_id))
		return false;
	context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake fetch", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(context);
	source = source_open_version(relation, source_table(relation), version);
	scan = table_scan_begin_row(relation, source, row_id);
	found = table_scan_next(scan, slot);
	if (found)
		ExecMaterializeSlot(slot);
	table_scan_end(scan);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return found;
}

bool
scan_fetch(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	/* The argument may be the slot's own TID, which storing a row resets. */
	ItemPointerData wanted = *tid;
	uint64 arrival;

	if (!scan_is_visible(relation, &wanted, snapshot))
		return false;
	if (tid_to_arrival(&wanted, &arrival))
		pending_fetch(changes_rows(changes_find(RelationGetRelid(relation))), arrival, slot);
	else if (!fetch_committed_row(relation, &wanted, slot))
		return false;
	slot->tts_tid = wanted;
	slot->tts_tableOid = RelationGetRelid(relation);
	return true;
}
