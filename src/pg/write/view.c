/* Reads a table through the changes that its transaction has made. */
#include "postgres.h"

#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/epoch.h"
#include "pg/write/fetch.h"

/* Finding the version may open files, so it waits for the first TID. */
#define VERSION_UNKNOWN (-2)

typedef struct OverlaidSource
{
	LakeSource base;
	TidMaker tids;
} OverlaidSource;

static Epoch *
current_epoch(const TableWrites *writes)
{
	return writes != NULL ? writes->epoch : NULL;
}

static void
row_tid(LakeSource *source, int64 row_id, ItemPointer tid)
{
	OverlaidSource *overlaid = (OverlaidSource *) source;

	if (unlikely(overlaid->tids.version == VERSION_UNKNOWN))
	{
		cl_snapshot_info info = {.version = -1};

		if (overlaid->tids.snapshot != NULL)
			lake_check(cl_snapshot_describe(overlaid->tids.snapshot, &info));
		overlaid->tids.version = info.version;
	}
	tid_from_row_id(&overlaid->tids, row_id, tid);
}

static cl_snapshot *
copy_snapshot(const cl_snapshot *snapshot)
{
	cl_snapshot **copy = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);

	lake_check(cl_snapshot_copy(snapshot, copy));
	return *copy;
}

LakeSource *
writes_open_source(TableWrites *writes, Relation relation, cl_snapshot *committed,
                   const cl_schema *schema, Snapshot snapshot)
{
	const Epoch *epoch = current_epoch(writes);
	OverlaidSource *source = palloc0(sizeof(OverlaidSource));
	cl_source **core = LAKE_OWNER(cl_source, CurrentMemoryContext);

	if (epoch != NULL && epoch->id != 0)
		committed = epoch->restored != NULL ? copy_snapshot(epoch->restored) : NULL;
	lake_check(cl_source_create(committed, schema, core));
	if (epoch != NULL)
		layers_hide(epoch->deletions, snapshot, *core);
	if (epoch != NULL && epoch->rows != NULL)
		pending_add_to_source(epoch->rows, snapshot, *core);

	source->base =
	    (LakeSource){.source = *core, .schema = schema, .snapshot = committed, .row_tid = row_tid};
	source->tids = (TidMaker){.relid = RelationGetRelid(relation),
	                          .epoch = epoch != NULL ? epoch->id : 0,
	                          .version = VERSION_UNKNOWN,
	                          .snapshot = committed,
	                          .slot = -1};
	return &source->base;
}

static bool
find_committed_row(const Epoch *epoch, Relation relation, ItemPointer tid, CommittedRow *row)
{
	return tid_to_row(RelationGetRelid(relation), tid, row) &&
	       row->epoch == (epoch != NULL ? epoch->id : 0);
}

static bool
has_pending_row(const Epoch *epoch, uint64 arrival, Snapshot snapshot)
{
	return epoch != NULL && epoch->rows != NULL &&
	       pending_was_inserted(epoch->rows, arrival, snapshot);
}

Deleter
writes_find_deleter(TableWrites *writes, Relation relation, ItemPointer tid)
{
	const Epoch *epoch = current_epoch(writes);
	CommittedRow row;
	uint64 arrival;

	if (tid_is_in_tail(tid))
		return tail_row_find_deleter(relation, tid);
	if (epoch == NULL)
		return NO_DELETER;
	if (tid_to_arrival(tid, &arrival))
		return epoch->rows ? marks_find_deleter(pending_marks(epoch->rows), arrival) : NO_DELETER;
	if (find_committed_row(epoch, relation, tid, &row))
		return layers_find_deleter(epoch->deletions, &row);
	return NO_DELETER;
}

bool
writes_is_visible(TableWrites *writes, Relation relation, ItemPointer tid, Snapshot snapshot)
{
	const Epoch *epoch = current_epoch(writes);
	CommandId deleted_by;
	CommittedRow row;
	uint64 arrival;

	if (tid_is_in_tail(tid))
		return (epoch == NULL || epoch->id == 0) && tail_row_is_visible(relation, tid, snapshot);
	if (tid_to_arrival(tid, &arrival) ? !has_pending_row(epoch, arrival, snapshot)
	                                  : !find_committed_row(epoch, relation, tid, &row))
		return false;
	if (snapshot != NULL && snapshot->snapshot_type == SNAPSHOT_ANY)
		return true;
	deleted_by = writes_find_deleter(writes, relation, tid).command;
	return deleted_by == InvalidCommandId || !sees_command(snapshot, deleted_by);
}

const cl_value *
writes_fetch(TableWrites *writes, Relation relation, ItemPointer tid)
{
	const Epoch *epoch = current_epoch(writes);
	CommittedRow row;
	uint64 arrival;

	if (tid_to_arrival(tid, &arrival))
		return has_pending_row(epoch, arrival, NULL) ? pending_fetch(epoch->rows, arrival) : NULL;
	return find_committed_row(epoch, relation, tid, &row) ? fetch_committed_row(&row) : NULL;
}
