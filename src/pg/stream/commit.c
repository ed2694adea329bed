/*
 * Streaming's part in a commit. Before native tables commit, small inserts go to the tail, which
 * leaves those tables nothing to commit. After that, the inserter hands over the tails that are
 * due, unless a worker will.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/hsearch.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/maintenance/guarded.h"
#include "pg/maintenance/maintain.h"
#include "pg/maintenance/worker.h"
#include "pg/native/commit.h"
#include "pg/stream/handover.h"
#include "pg/stream/tail.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/transaction.h"

/* A transaction with this many new rows of a table, or with more bytes, writes files. */
#define LARGE_INSERT_ROWS 10000
#define MAX_INSERT_BYTES (FLUSH_BYTES / 4)
StaticAssertDecl(LARGE_INSERT_ROWS <= MAX_TAIL_INSERT_ROWS, "positions must not overlap");

/* An inserter measures the tail this often, and whenever it has added this part of a full one. */
#define MEASURE_INTERVAL_US INT64CONST(250000)
#define MEASURE_PARTS 16

#define MIN_RETRY_US USECS_PER_SEC
#define MAX_RETRY_US USECS_PER_MINUTE

/* What this backend knows of a tail that it inserts into. */
typedef struct Watch
{
	Oid relid;
	TimestampTz measured_at;
	StreamBacklog measured;
	StreamBacklog added;  /* By this backend, since then. */
	TimestampTz retry_at; /* After a handover that failed, or found a lock taken. */
} Watch;

/* A table whose tail this transaction has added to. */
typedef struct Insertion
{
	const TableChanges *changes;
	int64 interval_us;
	Watch *watch;
	bool will_flush;
} Insertion;

typedef struct Encoding
{
	const cl_tail_format *format;
	List *contents; /* Of bytea. */
	int64 size_bytes;
} Encoding;

static HTAB *watches;
static List *insertions; /* In writes_context(). */
static TimestampTz next_due_at = DT_NOEND;

static Watch *
find_watch(Oid relid)
{
	Watch *watch;
	bool found;

	if (watches == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Watch)};

		watches = hash_create("carbonlake tail watches", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	watch = hash_search(watches, &relid, HASH_ENTER, &found);
	if (!found)
		*watch = (Watch){.relid = relid};
	return watch;
}

/* Decides who hands over the tail, and when. A writer also helps a worker that is far behind. */
static void
plan_flush(Insertion *insertion, const Encoding *rows)
{
	Watch *watch = insertion->watch;
	TimestampTz now = GetCurrentTimestamp();
	bool has_worker = worker_is_running();

	next_due_at = Min(next_due_at, now + insertion->interval_us);
	watch->added.num_rows += list_length(rows->contents) * (int64) MEASURE_PARTS;
	watch->added.size_bytes += rows->size_bytes * MEASURE_PARTS;
	if (now < watch->retry_at ||
	    (now < watch->measured_at + MEASURE_INTERVAL_US && !handover_is_large(watch->added, 1) &&
	     (has_worker || now < handover_due_at(watch->measured, insertion->interval_us))))
		return;

	watch->measured = stream_backlog_of(insertion->changes->table, NULL);
	watch->measured_at = now;
	watch->added = (StreamBacklog){0};
	next_due_at = Min(next_due_at, handover_due_at(watch->measured, insertion->interval_us));
	insertion->will_flush = has_worker
	                            ? handover_is_large(watch->measured, MAX_FLUSH_FACTOR)
	                            : handover_due_at(watch->measured, insertion->interval_us) <= now;
}

static bool
encode_row(const cl_value *row, void *argument)
{
	Encoding *encoding = argument;
	size_t max_bytes = cl_tail_max_size(encoding->format, row);
	bytea *content;

	if (encoding->size_bytes + (int64) max_bytes > MAX_INSERT_BYTES)
		return false;
	content = palloc(VARHDRSZ + max_bytes);
	SET_VARSIZE(content, VARHDRSZ + cl_tail_encode(encoding->format, row, VARDATA(content)));
	encoding->contents = lappend(encoding->contents, content);
	encoding->size_bytes += VARSIZE(content);
	return true;
}

static bool
can_stream(Relation relation)
{
	return relation->rd_rel->relkind == RELKIND_RELATION && !RelationUsesLocalBuffers(relation);
}

/*
 * Returns whether it did. As with a version, the rows go in before we look for the locks of
 * serializable readers.
 */
static bool
store_if_small(const TableChanges *changes, Relation relation)
{
	Encoding rows = {0};
	Insertion *insertion;

	if (changes->flush_interval_us == 0 || changes->created != InvalidSubTransactionId ||
	    writes_are_empty(changes->writes) || !writes_only_append(changes->writes) ||
	    writes_count(changes->writes).inserted >= LARGE_INSERT_ROWS || !can_stream(relation))
		return false;
	rows.format = codec_tail_format(changes_codec(relation));
	if (!writes_visit_rows(changes->writes, encode_row, &rows))
		return false;

	tail_append(changes->table, rows.contents);
	CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
	writes_forget(changes->writes);

	insertion = palloc(sizeof(Insertion));
	*insertion =
	    (Insertion){changes, changes->flush_interval_us, find_watch(changes->table->relid)};
	insertions = lappend(insertions, insertion);
	plan_flush(insertion, &rows);
	if (insertion->will_flush)
		maintain_after_write(changes->table->relid);
	return true;
}

static void
settle_tail(const TableChanges *changes)
{
	Relation relation;

	if (changes->dropped != InvalidSubTransactionId)
	{
		tail_forget(changes->table);
		return;
	}

	/* It may have been released, and then dropped. */
	relation = try_table_open(changes->table->relid, NoLock);
	if (relation == NULL)
		return;
	if (!store_if_small(changes, relation))
		handover_finish(relation, changes);
	table_close(relation, NoLock);
}

static void
settle_tails(void)
{
	List *changed = handover_add_tables(changes_list());
	MemoryContext previous;
	ListCell *cell;

	if (changed == NIL)
		return;
	previous = MemoryContextSwitchTo(writes_context());
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, changed)
		settle_tail(lfirst(cell));
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
}

static bool
flush_table(void *argument)
{
	const TableChanges *changes = argument;
	Relation relation = table_open(changes->table->relid, NoLock);
	bool has_rows;

	PushActiveSnapshot(GetTransactionSnapshot());
	has_rows = handover_try(relation);
	PopActiveSnapshot();
	table_close(relation, NoLock);
	return has_rows && commit_try_table(changes);
}

/* The user's rows are in the tail already, and stay there if this fails. */
static void
try_flush(const Insertion *insertion)
{
	JournalEntry failure = {.relid = insertion->watch->relid,
	                        .task = TASK_FLUSH,
	                        .started_at = GetCurrentTimestamp(),
	                        .automatic = true};
	Watch *watch = insertion->watch;

	if (transaction_attempt(flush_table, (void *) insertion->changes, &failure.error))
	{
		watch->measured_at = 0;
		return;
	}
	watch->retry_at = GetCurrentTimestamp() + MEASURE_INTERVAL_US;
	if (failure.error == NULL)
		return;
	watch->retry_at += Min(Max(insertion->interval_us, MIN_RETRY_US), MAX_RETRY_US);
	guarded_report(&failure);
}

static void
flush_due_tails(void)
{
	ListCell *cell;

	foreach (cell, insertions)
	{
		if (((const Insertion *) lfirst(cell))->will_flush)
			try_flush(lfirst(cell));
	}
	handover_report();
}

static void
end_transaction(bool committed)
{
	if (committed && next_due_at != DT_NOEND)
		worker_request_flush(next_due_at);
	next_due_at = DT_NOEND;
	insertions = NIL;
	handover_roll_back(TopSubTransactionId);
	tail_rows_end_transaction();
	tail_end_transaction();
}

void
stream_init(void)
{
	static const CommitSteps steps = {.prepare = settle_tails,
	                                  .commit = flush_due_tails,
	                                  .roll_back = handover_roll_back,
	                                  .end = end_transaction};

	transaction_add_steps(&steps);
}
