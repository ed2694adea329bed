#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/native/alter.h"
#include "pg/native/commit.h"
#include "pg/native/guard.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/ownership/sweep.h"
#include "pg/native/rewrite.h"
#include "pg/native/temporary.h"
#include "pg/wal/wal.h"
#include "pg/write/transaction.h"

#define NUM_OWNER_PROPERTIES 4

/* The catalog keeps this many versions, from which lost files of the log are made again. */
#define CATALOG_VERSIONS 200

/* One table's part of the commit. */
typedef struct TableCommit
{
	const NativeTable *table;
	TableWrites *writes; /* May be NULL. */
	bool is_follow_up;
	bool follows_own; /* The transaction has made the version before it too. */
	cl_change *change;
	cl_change_result result;
} TableCommit;

/* Of TableCommit, in writes_context(), from the pre-commit to the end of the transaction. */
static List *commits;
static bool has_begun;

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
	properties[6] = "carbonlake.owner.timelineStart";
	properties[7] = psprintf(UINT64_FORMAT, sweep_timeline_start());
	return properties;
}

void
commit_describe_owner(const NativeTable *table, cl_change_request *request)
{
	request->ownership = CL_OWNERSHIP_MANAGE;
	request->num_properties = NUM_OWNER_PROPERTIES;
	request->properties = owner_properties(&table->owner);
}

static void
describe_conversion(cl_change_request *request)
{
	const int count = 2 * request->num_properties++;
	const char **properties = palloc((count + 2) * sizeof(char *));

	memcpy(properties, request->properties, count * sizeof(char *));
	properties[count] = CONVERTED_PROPERTY;
	properties[count + 1] = "true";
	request->properties = properties;
}

static void
describe_creation(const NativeTable *table, const TableShape *shape, cl_change_request *request)
{
	request->location = table->path;
	request->table_uuid = table->uuid_text;
	request->schema = shape->schema;
	request->num_partition_fields = shape->partition_columns.count;
	request->partition_fields = shape->partition_columns.fields;
	commit_describe_owner(table, request);
	if (request->num_files > 0)
		request->operation = "CREATE TABLE AS SELECT";
}

/* The result lasts as long as the current memory context. */
static cl_change *
prepare_change(cl_change_request *request)
{
	const char *user = GetUserNameFromId(GetUserId(), true);
	cl_change **change = LAKE_OWNER(cl_change, CurrentMemoryContext);

	request->isolation = CL_ISOLATION_FILES;
	request->transaction_id = U64FromFullTransactionId(GetTopFullTransactionId());
	request->user_name = lake_to_utf8(user ? user : "");
	lake_check(cl_change_prepare(request, change));
	return *change;
}

void
commit_check_creation(const NativeTable *table, const TableShape *shape)
{
	cl_change_request request = {0};
	cl_change_result result;

	describe_creation(table, shape, &request);
	lake_check(cl_change_format(prepare_change(&request), NULL, &result));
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

/* Takes the table's commit lock, and returns its newest version, which is then published. */
static const cl_snapshot *
lock_newest(const NativeTable *table)
{
	int64 newest;

	/* Not the relation's lock, so only other commits wait. It is held until we have published. */
	LockDatabaseObject(RelationRelationId, table->relid, 0, ExclusiveLock);

	newest = catalog_find_version(table, SnapshotSelf, NULL).version;
	location_check_writable(table);
	log_check_ends_with(table, newest);
	return log_open_snapshot(table, newest);
}

/*
 * The version that the commit is to follow. If that is this transaction's, nothing looks it up in
 * the cache.
 */
static const cl_snapshot *
open_predecessor(TableCommit *commit)
{
	const NativeTable *table = commit->table;
	const cl_snapshot *newest = NULL;
	ListCell *cell;

	foreach (cell, commits)
	{
		const TableCommit *own = lfirst(cell);
		cl_snapshot **next;

		if (own == commit)
			break;
		if (own->table->relid != table->relid)
			continue;
		if (!commit->follows_own)
			newest = log_open_snapshot(table, own->result.version - 1);
		next = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
		lake_check(
		    cl_snapshot_advance("uncommitted", table->path, newest, &own->result.actions, 1, next));
		newest = *next;
		commit->follows_own = true;
	}
	return commit->follows_own ? newest : lock_newest(table);
}

static void
insert_version_after(TableCommit *commit, const cl_snapshot *newest)
{
	const NativeTable *table = commit->table;
	const cl_change_result *result = &commit->result;

	lake_check(cl_change_format(commit->change, newest, &commit->result));
	catalog_insert_commit(table,
	                      &(NativeVersion){result->version, result->num_rows, result->num_files,
	                                       result->size_bytes, commit->is_follow_up},
	                      result->actions);
	if (result->checkpoint_due)
		catalog_release_commits(table, result->version - CATALOG_VERSIONS);

	if (result->enabled_vectors)
		ereport(NOTICE,
		        errmsg("lake table \"%s\" now needs the Delta reader feature \"deletionVectors\"",
		               get_rel_name(table->relid)),
		        errhint("Older engines cannot read it. Tables with deletion_vectors = off need no "
		                "feature."));
}

/*
 * Inserts the table's next version. Appends cannot conflict, and whoever removes rows has locked
 * out the others who would, so it fits on the newest one.
 */
static void
insert_version(TableCommit *commit)
{
	insert_version_after(commit, open_predecessor(commit));
	check_serializable(commit->table->relid);
}

static TableCommit *
write_files(const TableChanges *changes, TableWrites *writes)
{
	TableCommit *commit = palloc0(sizeof(TableCommit));
	const TableShape *shape = changes->shape;
	const cl_snapshot *newest = log_open_newest(changes->table);
	cl_change_request request = {.base = shape != NULL ? shape->snapshot : newest};

	commit->table = changes->table;
	commit->writes = writes;

	/* This may copy rows of the base, which must have the new columns then. */
	if (writes != NULL)
		writes_finish(writes, changes->use_vectors, &request);
	if (shape != NULL)
	{
		request.base = newest;
		request.redefined = shape->snapshot;
		request.same_rows = shape->same_rows;
		if (newest == NULL)
			describe_creation(changes->table, shape, &request);
	}
	if (changes->was_heap)
		describe_conversion(&request);
	commit->change = prepare_change(&request);
	return commit;
}

/* A cascade from a temporary type, as a session ends, drops columns outside any statement. */
static List *
settled_changes(void)
{
	if (alter_is_pending())
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		alter_settle_all(FirstCommandId);
		PopActiveSnapshot();
	}
	return changes_list();
}

static void
prepare_commits(void)
{
	List *changed = settled_changes();
	MemoryContext previous;
	ListCell *cell;

	guard_check_dropped_columns();
	has_begun = true;
	if (changed == NIL)
		return;
	previous = MemoryContextSwitchTo(writes_context());
	PushActiveSnapshot(GetTransactionSnapshot());

	/* The slow work comes before any lock, and the locks come in OID order. */
	foreach (cell, changed)
	{
		TableChanges *changes = lfirst(cell);

		if (changes->dropped != InvalidSubTransactionId)
			continue;

		/* ON COMMIT DELETE ROWS comes too late for us, so such a table never commits a row. */
		if (temporary_loses_rows(changes->relid))
			changes->writes = NULL;
		if (changes->preface != NULL)
			commits = lappend(commits, write_files(changes, changes->preface));
		if (changes_exist(changes))
			commits = lappend(commits, write_files(changes, changes->writes));
	}
	wal_log_changes();
	foreach (cell, commits)
		insert_version(lfirst(cell));

	/* We are about to publish, or remove files, on the word of a commit that must not be lost. */
	ForceSyncCommit();
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
}

bool
commit_has_begun(void)
{
	return has_begun;
}

bool
commit_try_table(const TableChanges *changes)
{
	MemoryContext previous;
	TableCommit *commit;
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, changes->table->relid, 0);
	if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	previous = MemoryContextSwitchTo(writes_context());
	PushActiveSnapshot(GetTransactionSnapshot());
	commit = write_files(changes, changes->writes);
	insert_version(commit);
	ForceSyncCommit();
	PopActiveSnapshot();
	commits = lappend(commits, commit);
	MemoryContextSwitchTo(previous);
	return true;
}

int64
commit_follow_up(const NativeTable *table, ChangeMaker make, void *argument)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	TableCommit *commit = palloc0(sizeof(TableCommit));
	const cl_snapshot *newest;

	PushActiveSnapshot(GetTransactionSnapshot());
	commit->table = table;
	commit->is_follow_up = true;
	newest = open_predecessor(commit);
	commit->change = make(newest, argument);
	if (commit->change != NULL)
	{
		insert_version_after(commit, newest);
		ForceSyncCommit();
		commits = lappend(commits, commit);
	}
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
	return commit->change != NULL ? commit->result.version : NO_VERSION;
}

/* Nothing would fill a gap in the log, so a version waits if the one before it failed. */
static bool
is_next_in_log(const TableCommit *commit)
{
	bool follows = true;

	if (commit->follows_own &&
	    cl_log_has_version(commit->table->path, commit->result.version - 1, &follows) != CL_OK)
		return false;
	return follows;
}

/* An error here would be a PANIC. */
static void
publish_commits(void)
{
	ListCell *cell;

	foreach (cell, commits)
	{
		const TableCommit *commit = lfirst(cell);

		if (commit->writes != NULL)
			writes_keep_files(commit->writes);
		cl_change_keep_files(commit->change);
		if (is_next_in_log(commit))
			log_publish_committed(commit->table, &commit->result);
	}
}

static bool
has_changes(void)
{
	guard_check_dropped_columns();
	return changes_list() != NIL;
}

static void
forget_ddl(SubTransactionId aborted)
{
	guard_roll_back(aborted);
	alter_roll_back(aborted);
	rewrite_roll_back(aborted);
}

static void
roll_back(SubTransactionId aborted)
{
	changes_roll_back(aborted);
	forget_ddl(aborted);
}

static void
end_transaction(bool committed)
{
	commits = NIL;
	has_begun = false;
	changes_end(committed);
	forget_ddl(TopSubTransactionId);
}

void
commit_init(void)
{
	static const CommitSteps steps = {.commit = prepare_commits,
	                                  .has_changes = has_changes,
	                                  .committed = publish_commits,
	                                  .roll_back = roll_back,
	                                  .end = end_transaction};

	transaction_add_steps(&steps);
}
