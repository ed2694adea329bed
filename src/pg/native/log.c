#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "carbonlake/checkpoints.h"
#include "pg/lake.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/wal/wal.h"

/* Bounds the text that a replay holds at once. */
#define COMMITS_PER_STEP 256

/* A snapshot that is more commits than this from any in the cache starts from a checkpoint. */
#define MAX_REPLAYED_COMMITS 32

/* The catalog reaches back about as far. */
#define MAX_CHECKPOINT_DISTANCE 200

/* A transaction may commit a handover, then its own version, and then a compaction. */
#define MAX_UNPUBLISHED 3

/* The newest version of a table that this backend knows to be published. */
typedef struct Published
{
	pg_uuid_t uuid;
	int64 version;
} Published;

static HTAB *published_versions;

/* Replaces `snapshot` with the one `count` versions later. False if the catalog lacks one. */
static bool
advance(const NativeTable *table, cl_snapshot **snapshot, int64 first, int count)
{
	MemoryContext step =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake replay", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(step);
	const cl_bytes *commits = catalog_read_commits(table, first, count);

	if (commits != NULL)
	{
		cl_snapshot **next = LAKE_OWNER(cl_snapshot, step);
		cl_snapshot *base = *snapshot;

		lake_check(cl_snapshot_advance(table->uuid_text, table->path, base, commits, count, next));
		*snapshot = *next;
		*next = base;
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(step);
	return commits != NULL;
}

static bool
replay_catalog(const NativeTable *table, cl_snapshot **snapshot, int64 from, int64 version)
{
	for (int64 next = from + 1; next <= version; next += COMMITS_PER_STEP)
	{
		if (!advance(table, snapshot, next, (int) Min(version - next + 1, COMMITS_PER_STEP)))
			return false;
	}
	return true;
}

/* Replaces `snapshot` with a version in the log. If it cannot, raises an error only if `must`. */
static bool
open_published(const NativeTable *table, int64 version, cl_snapshot **snapshot, bool must)
{
	cl_snapshot *opened;
	cl_status status = cl_snapshot_open(table->path, version, &opened);

	if (must)
		lake_check(status);
	if (status != CL_OK)
		return false;
	if (pg_strcasecmp(cl_snapshot_table_id(opened), table->delta_id) == 0)
	{
		cl_snapshot_free(*snapshot);
		*snapshot = opened;
		return true;
	}
	cl_snapshot_free(opened);
	if (must)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("the folder of lake table \"%s\" holds another table",
		               get_rel_name(table->relid)),
		        errhint("Restore \"%s\" from a backup.", lake_from_utf8(table->address)));
	return false;
}

/*
 * Replaces `snapshot`, which is at version `from`, with the newest checkpoint below `version` that
 * can be read. Returns its version, or `from` if there is none.
 */
static int64
skip_to_checkpoint(const NativeTable *table, cl_snapshot **snapshot, int64 from, int64 version)
{
	int64 first = Max(from + 1, version - MAX_CHECKPOINT_DISTANCE);
	int64 found = version;

	while (cl_log_find_checkpoint(table->path, first, found - 1, &found) == CL_OK && found >= 0)
	{
		if (open_published(table, found, snapshot, false))
			return found;
	}
	return from;
}

/*
 * Brings `snapshot` from version `from` to `version`, which the catalog has. Where the log has the
 * versions between too, a checkpoint is the shorter way. Its JSON files are the last resort, as
 * they have no checksums.
 */
static bool
reach_by_catalog(const NativeTable *table, cl_snapshot **snapshot, int64 from, int64 version)
{
	if (version - from > MAX_REPLAYED_COMMITS)
		from = skip_to_checkpoint(table, snapshot, from, version);
	if (replay_catalog(table, snapshot, from, version))
		return true;
	for (int count = 1; count <= Min(MAX_UNPUBLISHED, version); count++)
	{
		if (open_published(table, version - count, snapshot, false) &&
		    advance(table, snapshot, version - count + 1, count))
			return true;
	}
	return false;
}

/* Only the catalog is sure to have the newest version, and only the log the oldest. */
cl_snapshot *
log_open_snapshot(const NativeTable *table, int64 version)
{
	cl_snapshot_info cached = {.version = NO_VERSION};
	cl_snapshot **snapshot;

	if (version == NO_VERSION)
		return NULL;
	snapshot = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	lake_check(cl_snapshot_cached(table->uuid_text, table->path, version, snapshot));
	if (*snapshot != NULL)
		lake_check(cl_snapshot_describe(*snapshot, &cached));
	if (cached.version == version)
		return *snapshot;
	if (!catalog_has_commit(table, version) ||
	    !reach_by_catalog(table, snapshot, cached.version, version))
		(void) open_published(table, version, snapshot, true);
	return *snapshot;
}

cl_snapshot *
log_open_newest(const NativeTable *table)
{
	return log_open_snapshot(table, catalog_find_version(table, SnapshotSelf, NULL).version);
}

static Published *
find_published(const NativeTable *table)
{
	Published *entry;
	bool found;

	if (published_versions == NULL)
	{
		HASHCTL control = {.keysize = sizeof(pg_uuid_t), .entrysize = sizeof(Published)};

		published_versions =
		    hash_create("carbonlake published versions", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(published_versions, &table->uuid, HASH_ENTER, &found);
	if (!found)
		entry->version = NO_VERSION;
	return entry;
}

static cl_status
publish(const NativeTable *table, int64 version)
{
	const cl_bytes *actions = catalog_read_commits(table, version, 1);

	if (actions == NULL)
		ereport(
		    ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		    errmsg("version " INT64_FORMAT " of lake table \"%s\" is in neither its log nor "
		           "the catalog",
		           version, get_rel_name(table->relid)),
		    errhint("Restore \"%s/_delta_log\" from a backup.", lake_from_utf8(table->address)));
	return cl_log_publish(table->path, version, *actions);
}

/*
 * Publishes, in order, the versions that the log lacks at its end. Those are one transaction's,
 * unless files were lost. CL_CONFLICT, without a message, if a vacuum or a purge has removed
 * `newest` from a log that goes on.
 */
static cl_status
publish_missing(const NativeTable *table, int64 newest)
{
	int64 version = newest;
	int64 checkpoint;
	bool present;
	cl_status status = cl_log_has_version(table->path, newest, &present);

	if (status != CL_OK || present)
		return status;
	status = cl_log_find_checkpoint(table->path, 0, PG_INT64_MAX, &checkpoint);
	if (status == CL_OK && checkpoint > newest)
		return CL_CONFLICT;

	while (status == CL_OK && !present && --version >= 0)
	{
		if (version <= checkpoint && !catalog_has_commit(table, version))
			break;
		status = cl_log_has_version(table->path, version, &present);
	}
	while (status == CL_OK && version < newest)
		status = publish(table, ++version);
	return status;
}

/* Reads no catalog, and converts no path, because it must not fail after a commit. */
static void
warn_unpublished(int64 version, cl_status status)
{
	lake_report(WARNING, status);
	ereport(
	    WARNING,
	    errmsg("version " INT64_FORMAT " of a lake table is committed, but not published", version),
	    errdetail("Other engines will not see it until the next use of the table publishes "
	              "it."));
}

void
log_catch_up(const NativeTable *table, int64 version)
{
	Published *published = find_published(table);
	cl_status status;

	if (version <= published->version)
		return;
	location_check_exists(table);
	if (!location_is_owned(table))
		return;

	/* A conflict is for the next writer to report. */
	status = publish_missing(table, version);
	if (status == CL_OK || status == CL_CONFLICT)
		published->version = version;
	else
		warn_unpublished(version, status);
}

static void
report_outside_writer(const NativeTable *table, int64 version)
{
	ereport(
	    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	    errmsg("cannot write to lake table \"%s\", whose log another writer has changed",
	           get_rel_name(table->relid)),
	    errdetail("Version " INT64_FORMAT " in \"%s/_delta_log\" is not from this database.",
	              version, lake_from_utf8(table->address)),
	    errhint("The table is still readable. Stop that writer, and call carbonlake.reclaim()."));
}

void
log_withhold(const NativeTable *table, int64 version)
{
	find_published(table)->version = version;
}

cl_status
log_publish_through(const NativeTable *table, int64 newest)
{
	cl_status status = publish_missing(table, newest);

	/* If the file was there already, this compares it with ours. */
	return status == CL_OK ? publish(table, newest) : status;
}

/* The other writer may have vacuumed the next version away. */
cl_status
log_has_later_version(const NativeTable *table, int64 newest, bool *found)
{
	cl_status status = cl_log_has_version(table->path, newest + 1, found);
	int64 checkpoint;

	if (status != CL_OK || *found)
		return status;
	status = cl_log_find_checkpoint(table->path, newest + 1, PG_INT64_MAX, &checkpoint);
	*found = status == CL_OK && checkpoint >= 0;
	return status;
}

/*
 * A version's file goes to WAL after its commit, where a crash can lose it. Logging it again before
 * the next commit leaves a standby no gap, and one that is promoted publishes the last itself. For
 * the first version, it needs the folder.
 */
static void
secure_copies(const NativeTable *table, int64 newest)
{
	if (newest == NO_VERSION)
		wal_log_folder(table->path);
	for (int64 version = Max(newest - MAX_UNPUBLISHED + 1, 0); version <= newest; version++)
		wal_log_file(psprintf("%s/_delta_log/%020lld.json", table->path, (long long) version));
}

void
log_check_ends_with(const NativeTable *table, int64 newest)
{
	cl_status status = newest != NO_VERSION ? log_publish_through(table, newest) : CL_OK;
	bool taken;

	if (status == CL_CONFLICT)
		report_outside_writer(table, newest);
	lake_check(status);
	lake_check(cl_log_has_version(table->path, newest + 1, &taken));
	if (taken)
		report_outside_writer(table, newest + 1);
	secure_copies(table, newest);
}

void
log_publish_committed(const NativeTable *table, const cl_change_result *commit)
{
	cl_status status = cl_log_publish(table->path, commit->version, commit->actions);

	if (status != CL_OK)
		warn_unpublished(commit->version, status);
	else if (commit->checkpoint_due &&
	         (status = cl_log_checkpoint(table->path, commit->version)) != CL_OK)
		lake_report(WARNING, status);
}
