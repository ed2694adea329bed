/*
 * The heap tables that hold the truth about native tables. They are read and written directly, so
 * privileges, row security and search_path play no part.
 */
#pragma once

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"
#include "utils/uuid.h"

#include "carbonlake.h"

#define NATIVE_AM_NAME "carbonlake"
#define UUID_TEXT_SIZE 37
#define NO_VERSION (-1)

/* The database that may write a table. */
typedef struct NativeOwner
{
	uint64 system_identifier;
	Oid database;
	TimeLineID timeline;
} NativeOwner;

typedef struct NativeTable
{
	Oid relid;
	pg_uuid_t uuid;
	char uuid_text[UUID_TEXT_SIZE];
	const char *delta_id; /* The same, unless the table was adopted. In UTF-8. */
	NativeOwner owner;
	bool default_location; /* We chose the folder, so DROP removes it. */
	bool outside_files;   /* It was adopted with files outside its folder, so it is not confined. */
	const char *server;   /* The name of a URL's server. NULL for a path. */
	const char *location; /* In UTF-8. Relative if it is in the data directory. */
	const char *address;  /* The same, absolute. */
	const char *path;     /* Its key, for the core, with the owner's credentials. */
} NativeTable;

/* A committed version, and what the table holds after it. */
typedef struct NativeVersion
{
	int64 version; /* NO_VERSION, with zero totals, before the first commit. */
	int64 num_rows;
	int64 num_files;
	int64 size_bytes;
	bool same_rows; /* It only moved rows between files, so no reader has missed anything. */
} NativeVersion;

/* The access method's OID, or InvalidOid if the extension is not installed in this database. */
extern Oid catalog_access_method(void);

/* The access method of any relation, or InvalidOid if it has none or does not exist. */
extern Oid catalog_method_of(Oid relid);

/* Whether a relation that may not be open, or exist, is a native table. */
extern bool catalog_is_native(Oid relid);

/* Fills in a new entry, in the current memory context, but for its location. Set `server` first. */
extern NativeTable *catalog_new_table(Oid relid);
extern void catalog_set_location(NativeTable *table, const char *location);
extern void catalog_insert_table(const NativeTable *table);

/* The entry of a relation, in the current memory context, or NULL. */
extern NativeTable *catalog_find_table(Oid relid);

/* Every entry, those of uncommitted transactions included. */
extern List *catalog_list_tables(void);

/* Deletes the entry and its commits. */
extern void catalog_delete_table(const NativeTable *table);

/*
 * The newest version that `snapshot` sees. If a serializable transaction is reading rows, pass the
 * relation as `reading`, to record a conflict with each writer of a later version.
 */
extern NativeVersion catalog_find_version(const NativeTable *table, Snapshot snapshot,
                                          Relation reading);

/*
 * Reads the actions of `count` committed versions, from `first` on, into the current memory
 * context. NULL if the catalog lacks one, which is then in the log. Like catalog_insert_commit(),
 * it needs an active snapshot, for TOAST's sake.
 */
extern cl_bytes *catalog_read_commits(const NativeTable *table, int64 first, int count);

extern bool catalog_has_commit(const NativeTable *table, int64 version);

extern void catalog_insert_commit(const NativeTable *table, const NativeVersion *version,
                                  cl_bytes actions);

/* Deletes the versions below `before`, which are published. Older snapshots still find theirs. */
extern void catalog_release_commits(const NativeTable *table, int64 before);
