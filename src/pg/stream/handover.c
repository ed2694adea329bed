/* Moves rows from the tail to the pending rows of the current transaction. */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/maintenance/journal.h"
#include "pg/native/options.h"
#include "pg/native/queue.h"
#include "pg/native/source.h"
#include "pg/stream/handover.h"
#include "pg/stream/tail.h"
#include "pg/write/tid.h"

PG_FUNCTION_INFO_V1(carbonlake_flush);

typedef struct Handover
{
	JournalEntry entry;
	SubTransactionId subtransaction;
} Handover;

/* How rows leave a tail. */
typedef struct Removal
{
	const NativeTable *table;
	Snapshot snapshot;   /* Only rows that this sees, unless it is NULL. */
	bool is_bounded;     /* By MAX_FLUSH_FACTOR. */
	TableWrites *writes; /* Gets the rows, unless it is NULL. */
	const cl_tail_format *format;
} Removal;

static List *handovers; /* Oldest first, in writes_context(). */

bool
handover_is_large(StreamBacklog backlog, int factor)
{
	return backlog.num_rows / factor >= FLUSH_ROWS || backlog.size_bytes / factor >= FLUSH_BYTES;
}

TimestampTz
handover_due_at(StreamBacklog backlog, int64 interval_us)
{
	if (backlog.num_rows == 0)
		return DT_NOEND;
	return backlog.oldest + (handover_is_large(backlog, 1) ? 0 : interval_us);
}

TimestampTz
stream_flush_due_at(Oid relid)
{
	const NativeTable *table = catalog_find_table(relid);
	StreamBacklog backlog;

	if (table == NULL)
		return DT_NOEND;
	backlog = stream_backlog_of(table, NULL);
	if (backlog.num_rows == 0)
		return DT_NOEND;
	return handover_due_at(backlog, options_without_columns(relid).flush_interval_us);
}

/* Returns the size of the stored row. */
static size_t
make_pending(const Removal *removal, TailRow *row, CommandId command)
{
	cl_value *values = palloc(removal->format->num_fields * sizeof(cl_value));
	cl_bytes stored = tail_content(row);
	ItemPointerData tid;

	lake_check(cl_tail_decode(removal->format, stored, values));
	tid_from_arrival(tid_arrival_of_tail_row(&row->tid), &tid);
	writes_insert_handed_over(removal->writes, values, command, &tid);
	return stored.size;
}

/* Returns the number of rows. An old snapshot may see some that others have removed since. */
static int64
remove_rows(const Removal *removal)
{
	int64 first_left = tail_horizon(removal->snapshot);
	StreamBacklog removed = {0};
	MemoryContext context;
	MemoryContext previous;
	Relation heap;
	TailScan scan;

	if (!tail_begin(&scan, removal->table, removal->snapshot, NULL))
		return 0;
	heap = tail_open(RowExclusiveLock);
	tail_seek(&scan, 0);
	context = AllocSetContextCreate(CurrentMemoryContext, "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	while (tail_next(&scan))
	{
		CommandId command = GetCurrentCommandId(true);

		if (removal->is_bounded && handover_is_large(removed, MAX_FLUSH_FACTOR))
		{
			first_left = Min(first_left, scan.row.position);
			break;
		}
		if (!tail_delete(heap, &scan.row.tid, command))
			continue;
		removed.num_rows++;
		previous = MemoryContextSwitchTo(context);
		if (removal->writes != NULL)
			removed.size_bytes += (int64) make_pending(removal, &scan.row, command);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	tail_end(&scan);
	table_close(heap, NoLock);
	if (removed.num_rows > 0)
		tail_note_removal(removal->table, first_left);
	return removed.num_rows;
}

/* The caller holds the writer lock. */
static int64
hand_over(Relation relation, Snapshot snapshot, bool is_bounded, bool is_automatic)
{
	Handover handover = {.entry = {.relid = RelationGetRelid(relation),
	                               .task = TASK_FLUSH,
	                               .started_at = GetCurrentTimestamp(),
	                               .automatic = is_automatic},
	                     .subtransaction = GetCurrentSubTransactionId()};
	Removal removal = {catalog_find_table(RelationGetRelid(relation)), snapshot, is_bounded};
	MemoryContext previous;

	if (changes_writes(relation) != NULL)
		writes_require_files(changes_writes(relation));
	if (removal.table == NULL || writes_count(changes_writes(relation)).replaced ||
	    stream_backlog_of(removal.table, snapshot).num_rows == 0)
		return 0;
	removal.writes = changes_open_for_insert(relation);
	removal.format = codec_tail_format(changes_codec(relation));
	writes_require_files(removal.writes);
	handover.entry.num_rows = remove_rows(&removal);

	previous = MemoryContextSwitchTo(writes_context());
	if (handover.entry.num_rows > 0)
		handovers =
		    lappend(handovers, memcpy(palloc(sizeof(Handover)), &handover, sizeof(Handover)));
	MemoryContextSwitchTo(previous);
	return handover.entry.num_rows;
}

int64
handover_try(Relation relation)
{
	if (!ConditionalLockRelationOid(RelationGetRelid(relation), WRITER_LOCK))
		return STREAM_BUSY;
	CommandCounterIncrement();
	return hand_over(relation, NULL, true, true);
}

/* Above READ COMMITTED, a row that the transaction does not see must not become its own. */
int64
stream_flush(Relation relation, bool wait)
{
	Snapshot snapshot;
	int64 num_rows;

	if (wait)
		LockRelationOid(RelationGetRelid(relation), WRITER_LOCK);
	else if (!ConditionalLockRelationOid(RelationGetRelid(relation), WRITER_LOCK))
		return STREAM_BUSY;
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	num_rows = hand_over(relation, snapshot, !wait, false);
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
	return num_rows;
}

static void
report_unseen(Oid relid)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
	        errmsg("could not serialize access due to concurrent update"),
	        errdetail("Lake table \"%s\" has changes that this transaction does not see.",
	                  get_rel_name(relid)));
}

/*
 * After a handover of every row, the snapshot sees only those that others have removed since. The
 * transaction may have just taken over their newer versions, and would then see both.
 */
static void
check_none_left(Oid relid)
{
	PushCopiedSnapshot(GetTransactionSnapshot());
	GetActiveSnapshot()->curcid = GetCurrentCommandId(false) + 1;
	if (stream_backlog(relid, GetActiveSnapshot()).num_rows > 0)
		report_unseen(relid);
	PopActiveSnapshot();
}

void
stream_flush_all(Relation relation)
{
	Oid relid = RelationGetRelid(relation);

	if (options_without_columns(relid).flush_interval_us == 0 &&
	    stream_backlog(relid, NULL).num_rows == 0)
		return;
	LockRelationOid(relid, ShareRowExclusiveLock);
	if (hand_over(relation, NULL, false, false) > 0 && IsolationUsesXactSnapshot())
		check_none_left(relid);
}

void
stream_release(Relation relation, const NativeTable *table, TableWrites *writes,
               const cl_schema *schema)
{
	if (writes != NULL)
	{
		cl_tail_format format = codec_describe_tail(RelationGetDescr(relation), schema,
		                                            source_map_fields(relation, schema));

		(void) remove_rows(&(Removal){.table = table, .writes = writes, .format = &format});
	}
	tail_forget(table);
}

/* As for a version, restore() must not remove what its transaction has not seen. */
static void
check_all_seen(const NativeTable *table)
{
	Snapshot snapshot = GetTransactionSnapshot();

	if (tail_generation(table, snapshot) != tail_generation(table, NULL) ||
	    stream_backlog_of(table, snapshot).num_rows != stream_backlog_of(table, NULL).num_rows)
		report_unseen(table->relid);
}

void
handover_replaced(const TableChanges *changes)
{
	Removal removal = {.table = changes->table};

	CommandCounterIncrement();
	if (IsolationUsesXactSnapshot() && writes_count(changes->writes).restored != NULL)
		check_all_seen(changes->table);

	/* The rows cannot be read once the transaction has given the table other columns. */
	if (changes->shape == NULL && stream_backlog_of(changes->table, NULL).num_rows > 0)
	{
		Relation relation = table_open(changes->table->relid, NoLock);

		removal.writes = changes_open_preface(relation);
		removal.format = codec_tail_format(changes_codec(relation));
		table_close(relation, NoLock);
	}
	(void) remove_rows(&removal);
}

void
handover_report(void)
{
	ListCell *cell;

	foreach (cell, handovers)
	{
		JournalEntry *entry = &((Handover *) lfirst(cell))->entry;
		const TableChanges *changes = changes_find(entry->relid);

		if (changes->dropped != InvalidSubTransactionId)
			continue;
		writes_count_files(changes->writes, &entry->files_added, &entry->size_bytes);
		journal_record(entry);
		CommandCounterIncrement();
	}
}

void
handover_roll_back(SubTransactionId aborted)
{
	while (handovers != NIL && ((Handover *) llast(handovers))->subtransaction >= aborted)
		handovers = list_delete_last(handovers);
}

/* It changes no row, so whoever may add rows may ask for it. */
static void
check_may_flush(Oid relid)
{
	Oid user = GetUserId();

	if (!object_ownercheck(RelationRelationId, relid, user) &&
	    pg_class_aclcheck(relid, user, ACL_INSERT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
}

static int64
flush_by_oid(Oid relid)
{
	Relation relation = relation_open(relid, RowExclusiveLock);
	int64 num_rows;

	if (!native_is_table(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a native lake table", RelationGetRelationName(relation)),
		        errdetail("Only those have rows that wait for a flush."));
	CheckTableNotInUse(relation, "flush");
	num_rows = stream_flush(relation, true);
	relation_close(relation, NoLock);
	return num_rows;
}

/* As for an INSERT, the privileges on a partitioned table count for its partitions. */
Datum
carbonlake_flush(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int64 num_rows = 0;
	ListCell *cell;

	PreventCommandIfReadOnly("carbonlake.flush()");
	PreventCommandIfParallelMode("carbonlake.flush()");
	check_may_flush(relid);
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		PG_RETURN_INT64(flush_by_oid(relid));
	LockRelationOid(relid, RowExclusiveLock);
	foreach (cell, find_all_inheritors(relid, RowExclusiveLock, NULL))
	{
		if (catalog_is_native(lfirst_oid(cell)))
			num_rows += flush_by_oid(lfirst_oid(cell));
	}
	PG_RETURN_INT64(num_rows);
}
