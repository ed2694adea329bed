#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/lake.h"
#include "pg/native/location.h"
#include "pg/native/log.h"

/* Bounds the text that a replay holds at once. */
#define COMMITS_PER_STEP 256

/* The newest version of a table that this backend knows to be published. */
typedef struct Published
{
	pg_uuid_t uuid;
	int64 version;
} Published;

static HTAB *published_versions;

/* Replaces `snapshot` with the one that is `count` versions later. */
static void
advance(const NativeTable *table, cl_snapshot **snapshot, int64 first, int count)
{
	MemoryContext step =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake replay", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(step);
	cl_snapshot **next = LAKE_OWNER(cl_snapshot, step);
	cl_snapshot *base = *snapshot;

	lake_check(cl_snapshot_advance(table->uuid_text, table->path, base,
	                               catalog_read_commits(table, first, count), count, next));
	*snapshot = *next;
	*next = base;
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(step);
}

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
	for (int64 next = cached.version + 1; next <= version; next += COMMITS_PER_STEP)
		advance(table, snapshot, next, (int) Min(version - next + 1, COMMITS_PER_STEP));
	return *snapshot;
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
	return cl_log_publish(table->path, version, *catalog_read_commits(table, version, 1));
}

/*
 * Publishes, in order, the versions that the log lacks at its end. That is at most one, unless
 * files were lost.
 */
static cl_status
publish_missing(const NativeTable *table, int64 newest)
{
	cl_status status = CL_OK;
	bool present = false;
	int64 version;

	for (version = newest; version >= 0; version--)
	{
		status = cl_log_has_version(table->path, version, &present);
		if (status != CL_OK || present)
			break;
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

	status = publish_missing(table, version);
	if (status == CL_OK)
		published->version = version;
	else
		warn_unpublished(version, status);
}

static void
report_outside_writer(const NativeTable *table, int64 version)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg("cannot write to lake table \"%s\", whose log another writer has changed",
	               get_rel_name(table->relid)),
	        errdetail("Version " INT64_FORMAT " in \"%s/_delta_log\" is not from this database.",
	                  version, lake_from_utf8(table->path)),
	        errhint("The table is still readable. Copy its rows into a new one, or remove the "
	                "other writer's versions from the log."));
}

void
log_check_ends_with(const NativeTable *table, int64 newest)
{
	bool taken;

	if (newest != NO_VERSION)
	{
		cl_status status = publish_missing(table, newest - 1);

		/* If the file is there already, this compares it with ours. */
		if (status == CL_OK)
			status = publish(table, newest);
		if (status == CL_CONFLICT)
			report_outside_writer(table, newest);
		lake_check(status);
	}
	lake_check(cl_log_has_version(table->path, newest + 1, &taken));
	if (taken)
		report_outside_writer(table, newest + 1);
}

void
log_publish_committed(const NativeTable *table, int64 version, cl_bytes actions)
{
	cl_status status = cl_log_publish(table->path, version, actions);

	if (status != CL_OK)
		warn_unpublished(version, status);
}
