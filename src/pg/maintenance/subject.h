/* A lake table of either kind, as maintenance sees it. All is in the current memory context. */
#pragma once

#include "carbonlake/maintain.h"
#include "pg/native/catalog.h"
#include "pg/native/options.h"

typedef struct Subject
{
	Oid relid;
	const char *name;
	const NativeTable *native; /* NULL for a foreign table. */
	const char *key;           /* Of its folder, for the core. */
	const char *address;       /* The same for users, in the database's encoding. */
} Subject;

/* The relation must stay locked while the result is used. */
extern const Subject *subject_of(Relation relation);

/* The newest committed version, whatever the transaction's snapshot. NULL if there is none. */
extern cl_snapshot *subject_open_newest(const Subject *subject);

/* Raises an error, which says why, unless this server may change the table. */
extern void subject_check_writable(const Subject *subject, const cl_snapshot *newest);

/* Whether maintenance that nobody asked for should try the table at all. Reads no file. */
extern bool subject_is_ours(Relation relation);

/* How new files are written. Without `file_prefix`. */
extern cl_write_options subject_write_options(const Subject *subject, const cl_snapshot *newest);

/* Whether this transaction has changed the table, and whether it has removed or restored rows. */
extern bool subject_is_changed(const Subject *subject);
extern bool subject_loses_rows(const Subject *subject);

extern int64 snapshot_version(const cl_snapshot *snapshot);
