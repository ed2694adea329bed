/* Moves rows from the tail to the pending rows of the current transaction. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/lmgr.h"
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

typedef struct Handover
{
	JournalEntry entry;
	SubTransactionId subtransaction;
	bool is_cut_short; /* By its bound. */
} Handover;

/* Which rows of a tail go where. */
typedef struct Transfer
{
	const NativeTable *table;
	Snapshot snapshot;    /* Only rows that this sees, unless it is NULL. */
	const TailMark *mark; /* Only rows that this covers, unless it is NULL. */
	bool is_bounded;      /* By MAX_FLUSH_FACTOR. */
	bool only_copies;     /* The rows stay in the tail. */
	TableWrites *writes;  /* Gets the rows, unless it is NULL. */
	const cl_tail_format *format;

	/* The outcome. */
	StreamBacklog moved;
	bool is_cut_short;
} Transfer;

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

/* Works in `scratch`, which it resets. */
static void
make_pending(Transfer *transfer, TailRow *row, CommandId command, MemoryContext scratch)
{
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	cl_value *values = palloc(transfer->format->num_fields * sizeof(cl_value));
	cl_bytes stored = tail_content(row);
	ItemPointerData tid;

	lake_check(cl_tail_decode(transfer->format, stored, values));
	tid_from_arrival(tid_arrival_of_tail_row(&row->tid), &tid);
	writes_insert_handed_over(transfer->writes, values, command, &tid);
	transfer->moved.size_bytes += (int64) stored.size;
	MemoryContextSwitchTo(previous);
	MemoryContextReset(scratch);
}

/* An old snapshot may see some rows that others have removed since. */
static void
transfer_rows(Transfer *transfer)
{
	int64 first_left = tail_horizon(transfer->snapshot);
	MemoryContext scratch;
	Relation heap;
	TailScan scan;

	if (!tail_begin(&scan, transfer->table, transfer->snapshot, NULL))
		return;
	heap = tail_open(RowExclusiveLock);
	tail_seek(&scan, 0);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	while (!transfer->is_cut_short && tail_next(&scan))
	{
		CommandId command = GetCurrentCommandId(true);

		transfer->is_cut_short =
		    transfer->is_bounded && handover_is_large(transfer->moved, MAX_FLUSH_FACTOR);
		if (transfer->is_cut_short ||
		    (transfer->mark != NULL &&
		     !mark_covers(transfer->mark, scan.row.position, scan.row.stored_at)))
			first_left = Min(first_left, scan.row.position);
		else if (transfer->only_copies || tail_delete(heap, &scan.row.tid, command))
		{
			transfer->moved.num_rows++;
			if (transfer->writes != NULL)
				make_pending(transfer, &scan.row, command, scratch);
		}
	}
	MemoryContextDelete(scratch);
	tail_end(&scan);
	table_close(heap, NoLock);
	if (transfer->moved.num_rows > 0 && !transfer->only_copies)
		tail_note_removal(transfer->table, first_left);
}

/* The caller holds the writer lock. Returns the number of rows. */
static int64
hand_over(Relation relation, Snapshot snapshot, bool is_bounded, bool is_automatic)
{
	TimestampTz started_at = GetCurrentTimestamp();
	Transfer transfer = {.table = catalog_find_table(RelationGetRelid(relation)),
	                     .snapshot = snapshot,
	                     .is_bounded = is_bounded};
	MemoryContext previous;
	Handover *handover;

	if (changes_writes(relation) != NULL)
		writes_require_files(changes_writes(relation));
	if (transfer.table == NULL || writes_count(changes_writes(relation)).replaced ||
	    stream_backlog_of(transfer.table, snapshot).num_rows == 0)
		return 0;
	transfer.writes = changes_open_for_insert(relation);
	transfer.format = codec_tail_format(changes_codec(relation));
	writes_require_files(transfer.writes);
	transfer_rows(&transfer);
	if (transfer.moved.num_rows == 0)
		return 0;

	previous = MemoryContextSwitchTo(writes_context());
	handover = palloc(sizeof(Handover));
	*handover = (Handover){.entry = {.relid = RelationGetRelid(relation),
	                                 .task = TASK_FLUSH,
	                                 .started_at = started_at,
	                                 .automatic = is_automatic,
	                                 .num_rows = transfer.moved.num_rows},
	                       .subtransaction = GetCurrentSubTransactionId(),
	                       .is_cut_short = transfer.is_cut_short};
	handovers = lappend(handovers, handover);
	MemoryContextSwitchTo(previous);
	return transfer.moved.num_rows;
}

static bool
was_cut_short(Oid relid)
{
	ListCell *cell;

	foreach (cell, handovers)
	{
		const Handover *handover = lfirst(cell);

		if (handover->entry.relid == relid && handover->is_cut_short)
			return true;
	}
	return false;
}

/* Under the writer lock, no row that this sees can change any more. Unregister it afterwards. */
static Snapshot
newest_snapshot(void)
{
	CommandCounterIncrement();
	return RegisterSnapshot(GetLatestSnapshot());
}

/* The commit's own handover, which leaves no row behind unless the bound is reached. */
static int64
hand_over_rest(Relation relation, Snapshot newest, bool is_bounded)
{
	Oid relid = RelationGetRelid(relation);
	int64 num_rows = was_cut_short(relid) ? 0 : hand_over(relation, newest, is_bounded, true);

	if (changes_writes(relation) != NULL)
		mark_version(changes_writes(relation), was_cut_short(relid) ? NULL : newest);
	return num_rows;
}

bool
handover_try(Relation relation)
{
	Snapshot newest;
	int64 num_rows;

	if (!ConditionalLockRelationOid(RelationGetRelid(relation), WRITER_LOCK))
		return false;
	newest = newest_snapshot();
	num_rows = hand_over_rest(relation, newest, true);
	UnregisterSnapshot(newest);
	return num_rows > 0;
}

/* Above READ COMMITTED, a row that the transaction does not see must not become its own yet. */
int64
stream_flush(Relation relation, bool all)
{
	Snapshot snapshot;
	int64 num_rows;

	LockRelationOid(RelationGetRelid(relation), WRITER_LOCK);
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	num_rows = hand_over(relation, snapshot, !all, false);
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
		Snapshot newest = newest_snapshot();

		transfer_rows(&(Transfer){.table = table, .writes = writes, .format = &format});
		mark_version(writes, newest);
		UnregisterSnapshot(newest);
	}
	tail_forget(table);
}

void
stream_drop_marked(const NativeTable *table, const TailMark *mark)
{
	CommandCounterIncrement();
	transfer_rows(&(Transfer){.table = table, .mark = mark});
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

/* Gives the tail, as it is without this transaction, a version before the transaction's own. */
static void
write_preface(Relation relation, const TableChanges *changes, Snapshot newest)
{
	Transfer transfer = {.table = changes->table, .only_copies = true};

	PushCopiedSnapshot(newest);
	transfer.snapshot = GetActiveSnapshot();
	transfer.snapshot->curcid = FirstCommandId;
	if (stream_backlog_of(changes->table, transfer.snapshot).num_rows > 0)
	{
		transfer.writes = changes_open_preface(relation);
		transfer.format = codec_tail_format(changes_codec(relation));
		transfer_rows(&transfer);
		mark_version(transfer.writes, newest);
		writes_supersede(changes->writes, transfer.writes);
	}
	PopActiveSnapshot();
}

void
handover_finish(Relation relation, const TableChanges *changes)
{
	WriteCounts counts = writes_count(changes->writes);
	bool has_preface;
	Snapshot newest;

	if (!counts.replaced && !tail_has_lost_rows(changes->table))
		return;
	newest = newest_snapshot();
	if (IsolationUsesXactSnapshot() && counts.restored != NULL)
		check_all_seen(changes->table);

	/* The rows cannot be read once the transaction has given the table other columns. */
	has_preface = (counts.replaced || counts.overwritten) && changes->shape == NULL;
	if (has_preface)
		write_preface(relation, changes, newest);
	if (counts.replaced)
		transfer_rows(&(Transfer){.table = changes->table});
	if (changes_exist(changes) && tail_has_lost_rows(changes->table))
		(void) hand_over_rest(relation, newest, !has_preface);
	UnregisterSnapshot(newest);
}

List *
handover_add_tables(List *tables)
{
	ListCell *cell;

	foreach (cell, handovers)
		tables =
		    list_append_unique_ptr(tables, changes_find(((Handover *) lfirst(cell))->entry.relid));
	return tables;
}

/* A table's handovers share its files, so they make one entry. */
static void
report_table(const TableChanges *changes)
{
	JournalEntry entry = {0};
	ListCell *cell;

	foreach (cell, handovers)
	{
		const JournalEntry *part = &((Handover *) lfirst(cell))->entry;

		if (part->relid == entry.relid)
			entry.num_rows += part->num_rows;
		else if (part->relid == changes->relid)
			entry = *part;
	}
	writes_count_files(changes->writes, &entry.files_added, &entry.size_bytes);
	journal_record(&entry);
	CommandCounterIncrement();
}

void
handover_report(void)
{
	ListCell *cell;

	foreach (cell, handover_add_tables(NIL))
	{
		const TableChanges *changes = lfirst(cell);

		if (changes->dropped == InvalidSubTransactionId && changes->writes != NULL)
			report_table(changes);
	}
}

void
handover_roll_back(SubTransactionId aborted)
{
	while (handovers != NIL && ((Handover *) llast(handovers))->subtransaction >= aborted)
		handovers = list_delete_last(handovers);
}
