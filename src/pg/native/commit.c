#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/lake.h"
#include "pg/native/commit.h"
#include "pg/native/guard.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/tid.h"
#include "pg/types/types.h"

#define NUM_OWNER_PROPERTIES 3

/* One table's part of the commit. */
typedef struct TableCommit
{
	const TableChanges *changes;
	const cl_data_file *files;
	int num_files;
	NativeVersion version;
	cl_bytes actions;
} TableCommit;

/* Of TableCommit, in changes_context(), from the pre-commit to the end of the transaction. */
static List *commits;

static const char *const *
owner_properties(const NativeOwner *owner)
{
	const char **properties = palloc(sizeof(char *) * 2 * NUM_OWNER_PROPERTIES);

	properties[0] = "carbonlake.owner.systemIdentifier";
	properties[1] = psprintf(UINT64_FORMAT, owner->system_identifier);
	properties[2] = "carbonlake.owner.databaseOid";
	properties[3] = psprintf("%u", owner->database);
	properties[4] = "carbonlake.owner.timeline";
	properties[5] = psprintf("%u", owner->timeline);
	return properties;
}

static const char *
operation_name(const TableCommit *commit)
{
	if (commit->changes->created != InvalidSubTransactionId)
		return commit->num_files > 0 ? "CREATE TABLE AS SELECT" : "CREATE TABLE";
	return commit->num_files > 0 ? "WRITE" : "TRUNCATE";
}

/* The text of the version after `base`, in the current memory context. */
static cl_bytes
format_actions(const TableCommit *commit, const cl_snapshot *base)
{
	const NativeTable *table = commit->changes->table;
	const char *user = GetUserNameFromId(GetUserId(), true);
	cl_commit request = {
	    .table_uuid = table->uuid_text,
	    .operation = operation_name(commit),
	    .user_name = lake_to_utf8(user ? user : ""),
	    .now_millis = (GetCurrentTimestamp() + EPOCH_SHIFT_MICROS) / 1000,
	    .remove_all = base != NULL && changes_truncated(commit->changes),
	    .num_files = commit->num_files,
	    .files = commit->files,
	};
	cl_bytes text;

	if (base == NULL)
	{
		request.schema = commit->changes->schema;
		if (is_absolute_path(table->location))
		{
			request.num_properties = NUM_OWNER_PROPERTIES;
			request.properties = owner_properties(&table->owner);
		}
	}
	lake_check(cl_commit_format(base, &request, &text));
	text.data = memcpy(palloc(text.size), text.data, text.size);
	return text;
}

void
commit_check_creation(const TableChanges *changes)
{
	TableCommit commit = {.changes = changes};

	(void) format_actions(&commit, NULL);
}

static NativeVersion
next_version(const TableCommit *commit, NativeVersion base)
{
	NativeVersion next = changes_truncated(commit->changes) ? (NativeVersion){0} : base;

	next.version = base.version + 1;
	next.num_files += commit->num_files;
	for (int i = 0; i < commit->num_files; i++)
	{
		next.num_rows += (int64) commit->files[i].num_rows;
		next.size_bytes += (int64) commit->files[i].size_bytes;
	}
	return next;
}

/*
 * Readers lock the relation for SSI and then look for commit rows that they cannot see. Inserting
 * our row before looking for their locks means that one side always finds the other.
 */
static void
check_serializable(Oid relid)
{
	Relation relation;

	if (!IsolationIsSerializable())
		return;
	relation = table_open(relid, NoLock);
	CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
	table_close(relation, NoLock);
}

/*
 * Inserts the table's next version. Appends cannot conflict, and TRUNCATE has locked other writers
 * out, so it always fits on the newest one.
 */
static void
insert_version(TableCommit *commit)
{
	const NativeTable *table = commit->changes->table;
	NativeVersion base;

	/* Not the relation's lock, so only other commits wait. It is held until we have published. */
	LockDatabaseObject(RelationRelationId, table->relid, 0, ExclusiveLock);

	base = catalog_find_version(table, SnapshotSelf, NULL);
	location_check_writable(table);
	log_check_ends_with(table, base.version);
	commit->version = next_version(commit, base);
	commit->actions = format_actions(commit, log_open_snapshot(table, base.version));
	catalog_insert_commit(table, &commit->version, commit->actions);
	check_serializable(table->relid);
}

static TableCommit *
write_files(const TableChanges *changes)
{
	TableCommit *commit = palloc0(sizeof(TableCommit));

	commit->changes = changes;
	if (changes_rows(changes) != NULL)
		pending_finish(changes_rows(changes), &commit->files, &commit->num_files);
	return commit;
}

static void
prepare_commits(void)
{
	List *changed = changes_list();
	MemoryContext previous;
	ListCell *cell;

	changes_seal();
	if (changed == NIL)
		return;
	previous = MemoryContextSwitchTo(changes_context());
	PushActiveSnapshot(GetTransactionSnapshot());

	/* The slow work comes before any lock, and the locks come in OID order. */
	foreach (cell, changed)
	{
		const TableChanges *changes = lfirst(cell);

		if (changes->dropped == InvalidSubTransactionId)
			commits = lappend(commits, write_files(changes));
	}
	foreach (cell, commits)
		insert_version(lfirst(cell));

	/* We are about to publish, or remove files, on the word of a commit that must not be lost. */
	ForceSyncCommit();
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
}

/* An error here would be a PANIC. */
static void
publish_commits(void)
{
	ListCell *cell;

	foreach (cell, commits)
	{
		const TableCommit *commit = lfirst(cell);

		if (changes_rows(commit->changes) != NULL)
			pending_keep_files(changes_rows(commit->changes));
		log_publish_committed(commit->changes->table, commit->version.version, commit->actions);
	}
}

static void
end_transaction(bool committed)
{
	commits = NIL;
	changes_end(committed);
	tid_end_transaction();
	guard_roll_back(TopSubTransactionId);
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			guard_check_dropped_columns();
			prepare_commits();
			break;
		case XACT_EVENT_PRE_PREPARE:
			guard_check_dropped_columns();

			/* It would keep the commit lock, and nothing would publish it. */
			if (changes_list() != NIL)
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				        errmsg("cannot PREPARE a transaction that has changed a lake table"));
			break;
		case XACT_EVENT_COMMIT:
			publish_commits();
			end_transaction(true);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PREPARE:
		case XACT_EVENT_PARALLEL_COMMIT:
		case XACT_EVENT_PARALLEL_ABORT:
			end_transaction(false);
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
	}
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                        SubTransactionId parent, void *argument)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	changes_roll_back(subtransaction);
	guard_roll_back(subtransaction);
}

void
commit_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
