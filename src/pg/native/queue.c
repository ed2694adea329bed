#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/log.h"
#include "pg/native/queue.h"
#include "pg/stream/tail.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/tid.h"

static const QueryDesc *keeps_snapshot;

/*
 * A foreign key's check nearly always finds no row, and fails if it finds one; and a cached plan
 * would wait for its lock whatever the query says. So these take it when they have a row.
 */
static bool
locks_late(const PlanRowMark *mark)
{
	return mark->waitPolicy != LockWaitBlock ||
	       (mark->strength == LCS_FORKEYSHARE && InNoForceRLSOperation());
}

static bool
needs_lock(PlannerInfo *root, Index range_index)
{
	const PlanRowMark *mark = get_plan_rowmark(root->rowMarks, range_index);

	if (bms_is_member((int) range_index, root->all_result_relids))
		return root->parse->commandType != CMD_INSERT;
	return mark != NULL && mark->strength != LCS_NONE && !locks_late(mark);
}

/* The executor checks privileges, but a role without any must not hold up writers until then. */
static bool
may_write(PlannerInfo *root, const RelOptInfo *rel)
{
	Oid role = OidIsValid(rel->userid) ? rel->userid : GetUserId();
	Index named = rel->relid;
	Oid relid;

	while (root->append_rel_array != NULL && root->append_rel_array[named] != NULL &&
	       OidIsValid(root->append_rel_array[named]->parent_reloid))
		named = root->append_rel_array[named]->parent_relid;
	relid = planner_rt_fetch(named, root)->relid;
	return pg_class_aclcheck(relid, role, ACL_UPDATE | ACL_DELETE) == ACLCHECK_OK ||
	       pg_attribute_aclcheck_all(relid, role, ACL_UPDATE, ACLMASK_ANY) == ACLCHECK_OK;
}

void
queue_join(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	if (!needs_lock(root, rel->relid) || RecoveryInProgress() || !may_write(root, rel))
		return;
	LockRelationOid(relid, WRITER_LOCK);
	planner_rt_fetch(rel->relid, root)->rellockmode = WRITER_LOCK;
}

static bool
misses_commit(const QueryDesc *query)
{
	ListCell *cell;

	foreach (cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);
		const NativeTable *table;

		if (entry->rtekind != RTE_RELATION || entry->rellockmode != WRITER_LOCK ||
		    !catalog_is_native(entry->relid))
			continue;
		table = catalog_find_table(entry->relid);
		if (table != NULL &&
		    (catalog_find_version(table, query->snapshot, NULL).version !=
		         catalog_find_version(table, SnapshotSelf, NULL).version ||
		     tail_generation(table, query->snapshot) != tail_generation(table, SnapshotSelf)))
			return true;
	}
	return false;
}

void
queue_keep_snapshot(const QueryDesc *query)
{
	keeps_snapshot = query;
}

/* Whoever starts a query that writes has pushed a snapshot for it alone, and pops it afterwards. */
void
queue_renew_snapshot(QueryDesc *query)
{
	const bool keep = query == keeps_snapshot;
	Snapshot stale = query->snapshot;

	keeps_snapshot = NULL;
	if (keep || IsolationUsesXactSnapshot() || IsInParallelMode() || !ActiveSnapshotSet() ||
	    stale != GetActiveSnapshot() || !misses_commit(query))
		return;
	PopActiveSnapshot();
	PushCopiedSnapshot(GetTransactionSnapshot());
	GetActiveSnapshot()->curcid = stale->curcid;
	query->snapshot = RegisterSnapshot(GetActiveSnapshot());
	UnregisterSnapshot(stale);
}

static bool
take_lock(Relation relation, TableChanges *changes, LockWaitPolicy wait)
{
	if (likely(changes->writer.locked))
		return true;
	if (wait == LockWaitBlock)
		LockRelationOid(RelationGetRelid(relation), WRITER_LOCK);
	else if (!ConditionalLockRelationOid(RelationGetRelid(relation), WRITER_LOCK))
	{
		if (wait == LockWaitSkip)
			return false;
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
		        errmsg("could not obtain lock on row in relation \"%s\"",
		               RelationGetRelationName(relation)),
		        errdetail("The rows of a lake table are locked all together."));
	}
	changes->writer.newest = catalog_find_version(changes->table, SnapshotSelf, NULL).version;
	changes->writer.locked = true;
	return true;
}

/* Whether `version` has the row's file, with the same rows deleted. */
static bool
file_is_same(const NativeTable *table, const CommittedRow *row, int64 version)
{
	MemoryContext context;
	MemoryContext previous;
	cl_deletions **probe;
	cl_source **source;
	cl_status status;

	if (version == NO_VERSION)
		return false;
	context = AllocSetContextCreate(CurrentMemoryContext, "carbonlake probe", ALLOCSET_SMALL_SIZES);
	previous = MemoryContextSwitchTo(context);
	probe = LAKE_OWNER(cl_deletions, context);
	source = LAKE_OWNER(cl_source, context);
	lake_check(cl_deletions_create(probe));
	lake_check(cl_deletions_add(*probe, row->snapshot, row->row_id, NULL));
	lake_check(cl_source_create(log_open_snapshot(table, version), NULL, source));
	status = cl_source_hide(*source, *probe);
	if (status != CL_CONFLICT)
		lake_check(status);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return status == CL_OK;
}

static bool
is_current(TableChanges *changes, const CommittedRow *row)
{
	WriterState *writer = &changes->writer;
	MemoryContext previous;
	bool live = true;

	if (row->may_be_dead)
		lake_check(cl_snapshot_has_row(row->snapshot, row->row_id, &live));
	if (!live)
		return false;
	if (row->version >= writer->newest || bms_is_member(row->slot, writer->unchanged_slots))
		return true;
	if (!file_is_same(changes->table, row, writer->newest))
		return false;
	previous = MemoryContextSwitchTo(writes_context());
	writer->unchanged_slots = bms_add_member(writer->unchanged_slots, row->slot);
	MemoryContextSwitchTo(previous);
	return true;
}

/* Above READ COMMITTED, a foreign key's action scans the newest rows, and must touch only ours. */
static bool
passes_crosscheck(const NativeTable *table, const CommittedRow *row, Snapshot crosscheck)
{
	int64 version;

	if (crosscheck == InvalidSnapshot)
		return true;
	version = catalog_find_version(table, crosscheck, NULL).version;
	return version == row->version || file_is_same(table, row, version);
}

/* The caller finds out for itself whether this transaction has deleted the row. */
static bool
claim_tail_row(Relation relation, ItemPointer tid, Snapshot crosscheck, LockWaitPolicy wait)
{
	if (!take_lock(relation, changes_open(relation), wait))
		return false;
	if (tail_row_find_deleter(relation, tid).command != InvalidCommandId ||
	    (tail_row_is_visible(relation, tid, SnapshotSelf) &&
	     (crosscheck == InvalidSnapshot || tail_row_is_visible(relation, tid, crosscheck))))
		return true;
	if (wait == LockWaitSkip && !IsolationUsesXactSnapshot())
		return false;
	tail_row_report_conflict(relation);
}

bool
queue_claim_row(Relation relation, ItemPointer tid, Snapshot crosscheck, LockWaitPolicy wait)
{
	TableChanges *changes = changes_open(relation);
	CommittedRow row;

	if (tid_is_in_tail(tid))
		return claim_tail_row(relation, tid, crosscheck, wait);

	/* Nobody else sees a pending row, or writes to a table whose rows we have replaced. */
	if (!tid_to_row(RelationGetRelid(relation), tid, &row) || row.epoch != 0)
		return true;
	if (!take_lock(relation, changes, wait))
		return false;
	if (is_current(changes, &row) && passes_crosscheck(changes->table, &row, crosscheck))
		return true;
	if (wait == LockWaitSkip && !IsolationUsesXactSnapshot())
		return false;
	writes_report_conflict(relation);
}

bool
queue_claim_table(Relation relation, Snapshot snapshot)
{
	TableChanges *changes = changes_open(relation);

	(void) take_lock(relation, changes, LockWaitBlock);
	return catalog_find_version(changes->table, snapshot, NULL).version >= changes->writer.newest;
}
