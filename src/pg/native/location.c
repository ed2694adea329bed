#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "carbonlake/store.h"
#include "pg/compat.h"
#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/options.h"
#include "pg/ownership/sweep.h"
#include "pg/store/server.h"
#include "pg/wal/copies.h"
#include "pg/wal/wal.h"

/* In the data directory. It has a folder for each database, which has one for each table. */
#define DEFAULT_ROOT "carbonlake"

/* Leaves room for the names of data and log files. */
#define MAX_LOCATION_BYTES (MAXPGPATH - 200)

/* Tells our advisory locks from those of SQL, which use 1 and 2. */
#define LOCATION_LOCK_KIND 0x636c

static const char *
shown(const char *path)
{
	return lake_from_utf8(path);
}

bool
location_in_data_directory(const NativeTable *table)
{
	return table->server == NULL && !is_absolute_path(table->location);
}

static char *
parent_of(const char *path)
{
	char *parent = pstrdup(path);

	get_parent_directory(parent);
	return parent;
}

/*
 * Other engines run as other users, so a new directory is as open as its parent, and the core makes
 * files as open as their directory. A parent that anyone may write, like /tmp, says nothing of who
 * should read.
 */
static void
inherit_mode(const char *path, const char *parent)
{
	struct stat status;

	if (stat(parent, &status) != 0 || (status.st_mode & S_IWOTH))
		return;
	if (chmod(path, (status.st_mode & (S_ISGID | S_IRWXG | S_IRWXO)) | S_IRWXU) != 0)
		ereport(WARNING, errcode_for_file_access(),
		        errmsg("could not set permissions of directory \"%s\": %m", shown(path)));
}

/* Makes a directory and its missing parents, durably. Lists them in `made`, unless it is NULL. */
static void
make_directories(const char *path, List **made)
{
	char *parent = parent_of(path);
	struct stat status;

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return;
	if (strcmp(parent, path) != 0)
		make_directories(parent, made);

	if (MakePGDirectory(path) == 0)
	{
		if (made != NULL)
			*made = lappend(*made, pstrdup(path));
		inherit_mode(path, parent);
	}
	else if (errno != EEXIST)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not create directory \"%s\": %m", shown(path)));
	else if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a directory", shown(path)));
	fsync_fname(parent, true);
}

static char *
resolve_links(const char *path)
{
	char resolved[PATH_MAX];

	if (realpath(path, resolved) == NULL)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not resolve path \"%s\": %m", shown(path)));
	return pstrdup(resolved);
}

/* Makes an absolute folder, unless it is a URL, and returns its one spelling as a location. */
static const char *
make_location(const char *folder, List **made)
{
	char *data_directory = resolve_links(DataDir);
	char *path = pstrdup(lake_to_utf8(folder));

	if (strlen(path) > MAX_LOCATION_BYTES)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
		        errmsg("the location is longer than %d bytes", MAX_LOCATION_BYTES));
	if (is_url(folder))
		return canonical_url(folder);
	canonicalize_path(path);
	make_directories(path, made);
	path = resolve_links(path);
	if (strcmp(path, "/") == 0 || path_is_prefix_of_path(path, data_directory))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("location \"%s\" contains the data directory", folder));
	return path_is_prefix_of_path(data_directory, path) ? path + strlen(data_directory) + 1 : path;
}

/*
 * Another database's CREATE shows only once it has published version 0, which it does before it
 * releases this lock.
 */
static void
lock_location(const char *location)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) location, (int) strlen(location), 0);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, (uint32) (hash >> 32), (uint32) hash, LOCATION_LOCK_KIND);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

static void
check_no_overlap(const NativeTable *table)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake tables", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	ListCell *cell;

	foreach (cell, catalog_list_tables())
	{
		const NativeTable *other = lfirst(cell);
		const char *name;

		if (!path_is_prefix_of_path(other->location, table->location) &&
		    !path_is_prefix_of_path(table->location, other->location))
			continue;
		name = get_rel_name(other->relid);
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_FILE),
		        errmsg("location \"%s\" is in use by another lake table", shown(table->address)),
		        name ? errdetail("Table \"%s\" is in \"%s\".", name, shown(other->address)) : 0,
		        table->default_location
		            ? errhint("Set carbonlake.default_location to a folder that is in no table.")
		            : 0);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

static bool
holds_default_folders(const char *location)
{
	const char *database;

	if (strcmp(parent_of(location), DEFAULT_ROOT) != 0)
		return strcmp(location, DEFAULT_ROOT) == 0;
	database = location + strlen(DEFAULT_ROOT "/");
	return strspn(database, "0123456789") == strlen(database);
}

/* Gives a table a folder that a user has named, and keeps others from taking it too. */
static void
set_named_location(NativeTable *table, const char *folder, List **made)
{
	catalog_set_location(table, make_location(folder, made));
	if (holds_default_folders(table->location))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("location \"%s\" is kept for tables that name none", folder));
	lock_location(table->location);
}

void
location_check_vacant(const char *key)
{
	bool has_log;
	bool has_data;

	lake_check(cl_log_exists(key, &has_log));
	if (has_log)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_FILE),
		        errmsg("location \"%s\" already holds a Delta table", lake_printable(key)),
		        errhint("Take it with carbonlake.adopt(), read it with carbonlake.attach(), or "
		                "choose an empty folder."));

	/* A log would hide the Parquet files of a folder that someone reads as a table. */
	lake_check(cl_folder_holds_data(key, &has_data));
	if (has_data)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_FILE),
		        errmsg("location \"%s\" is not empty", lake_printable(key)),
		        errhint("Choose an empty folder, or one that does not exist."));
}

static void
create_requested(NativeTable *table, const char *requested, List **made)
{
	if (table->server == NULL && !has_privs_of_role(GetUserId(), ROLE_PG_WRITE_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to set option \"location\""),
		        errdetail("Only roles with the privileges of \"pg_write_server_files\" may."),
		        errhint("Omit the option to use the default location."));
	set_named_location(table, requested, made);

	/* The lock's last holder may have rolled back, and removed the folder. */
	if (table->server == NULL)
		make_directories(table->address, made);
	check_no_overlap(table);
	location_check_vacant(table->path);
}

void
location_take(NativeTable *table, const char *folder)
{
	set_named_location(table, folder, NULL);
	check_no_overlap(table);
}

/* The parents are shared with other tables, so they stay whatever becomes of this one. */
static void
create_default(NativeTable *table, List **made)
{
	const char *root = DEFAULT_ROOT;
	const char *name = table->uuid_text;

	if (lake_default_location[0] != '\0')
	{
		if (table->server == NULL && !is_absolute_path(lake_default_location))
			ereport(
			    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			    errmsg("carbonlake.default_location must be an absolute path or a URL, not \"%s\"",
			           lake_default_location));
		root = make_location(lake_default_location, NULL);
	}

	/* A base backup takes only short paths, so there the name is the UUID's last two groups. */
	if (table->server == NULL && !is_absolute_path(root))
		name += strlen("00000000-0000-0000-");
	sweep_once();
	table->default_location = true;
	catalog_set_location(table, psprintf("%s/%u/%s", root, MyDatabaseId, name));

	/* No table can be above DEFAULT_ROOT's, which spares most creations a look at all others. */
	if (strcmp(root, DEFAULT_ROOT) != 0)
		check_no_overlap(table);
	if (table->server != NULL)
		return;
	make_directories(parent_of(table->address), NULL);
	make_directories(table->address, made);
}

/* A superuser chose both defaults, so a role needs no USAGE for a table that takes both. */
static const char *
choose_server(const char *requested, const char *named)
{
	const char *location = requested != NULL ? requested : lake_default_location;
	bool by_default = requested == NULL && named == NULL && lake_default_server[0] != '\0';

	if (is_url(location))
		return by_default ? find_lake_server(lake_default_server)->servername
		                  : location_server(location, named)->servername;
	if (named != NULL && strcmp(named, LOCAL_SERVER) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"server\" needs a location that starts with s3://"));
	return NULL;
}

void
location_create(NativeTable *table, const char *requested, List **made)
{
	table->server = choose_server(requested, options_without_columns(table->relid).server);
	if (requested != NULL)
		create_requested(table, requested, made);
	else
		create_default(table, made);
}

bool
location_is_taken(const NativeTable *table, int64 newest)
{
	bool taken;
	cl_status status = log_has_later_version(table, newest, &taken);

	if (status == CL_OK)
		return taken;
	CHECK_FOR_INTERRUPTS();
	lake_report(WARNING, status);
	ereport(WARNING, errmsg("leaving the files in \"%s\"", shown(table->address)));
	return true;
}

static void
remove_folder(const NativeTable *table)
{
	cl_status status;

	if (table->server == NULL)
		wal_remove_folder(table->address);
	else if ((status = cl_folder_remove(table->path)) != CL_OK)
		lake_report(WARNING, status);
}

void
location_remove(const NativeTable *table, List *made)
{
	if (table->default_location && location_is_owned(table) && location_exists(table))
		remove_folder(table);
	for (int i = list_length(made) - 1; i >= 0; i--)
	{
		const char *path = list_nth(made, i);

		if (rmdir(path) != 0 && errno != ENOTEMPTY && errno != EEXIST && errno != ENOENT)
			ereport(WARNING, errcode_for_file_access(),
			        errmsg("could not remove a directory of lake table %s: %m", table->uuid_text));
	}
}

bool
location_exists(const NativeTable *table)
{
	return table->server != NULL || access(table->address, F_OK) == 0;
}

/* A copy of the server has its own copy of the data directory, and so owns what is in there. */
bool
location_is_owned(const NativeTable *table)
{
	if (RecoveryInProgress() || table->owner.database != MyDatabaseId)
		return false;
	return location_in_data_directory(table) ||
	       (table->owner.system_identifier == GetSystemIdentifier() &&
	        table->owner.timeline == GetWALInsertionTimeLine());
}

void
location_check_not_cloned(const NativeTable *table)
{
	if (table->owner.database != MyDatabaseId)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("lake table \"%s\" belongs to another database", get_rel_name(table->relid)),
		        errdetail("CREATE DATABASE copied its definition from a template, but not its "
		                  "files."),
		        errhint("Drop it here, which leaves the original alone, and copy it with "
		                "pg_dump."));
}

void
location_check_exists(const NativeTable *table)
{
	if (location_exists(table))
		return;
	ereport(ERROR, errcode_for_file_access(),
	        errmsg("could not access folder \"%s\" of lake table \"%s\": %m", shown(table->address),
	               get_rel_name(table->relid)),
	        location_in_data_directory(table)
	            ? errhint("After pg_upgrade, move the folder here from the old data directory.")
	            : 0);
}

void
location_check_writable(const NativeTable *table)
{
	location_check_not_cloned(table);
	if (!location_is_owned(table))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("cannot write to lake table \"%s\", which another server owns",
		               get_rel_name(table->relid)),
		        errdetail("Its owner is system " UINT64_FORMAT " on timeline %u. This server is a "
		                  "restored backup, a promoted standby or an upgrade.",
		                  table->owner.system_identifier, table->owner.timeline),
		        errhint("The table is still readable. Once the other server has stopped, call "
		                "carbonlake.reclaim()."));
	copies_check_writable(table);
	location_check_exists(table);
	lake_check(cl_folder_check_writable(table->path));
}
