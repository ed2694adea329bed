/*
 * One compaction of one table, in steps. The caller holds the relation's lock and
 * lock_compaction(), and has checked privileges.
 */
#pragma once

#include "pg/maintenance/journal.h"
#include "pg/maintenance/locks.h"

/* Lives in a memory context of its own, under the one in which it was made. */
typedef struct Compaction
{
	MemoryContext context;
	const Subject *subject;
	cl_compaction_mode mode;
	cl_compaction *core;
	cl_file_totals planned;
	int64 version;        /* The newest that it has seen. */
	JournalEntry outcome; /* Its counts are set by compaction_settle(). */
} Compaction;

/* Needs no lock_compaction(), and does not ask whether the table may be written. */
extern bool compaction_is_due(Relation relation);

/* Chooses the files. `request` needs no options. NULL if there are none, except for a purge. */
extern Compaction *compaction_plan(Relation relation, cl_compaction_request request);

/* The same, but takes that lock if there is work, and gives NULL if another backend has it. */
extern Compaction *compaction_try(Relation relation, cl_compaction_request request);

/* Deletes its new files, unless they have committed. */
extern void compaction_free(Compaction *compaction);

/* The slow part, which blocks nobody. */
extern void compaction_rewrite(Compaction *compaction);

/* Fits it to the newest version. If a user asked for it, rewrites what no longer fits. */
extern void compaction_settle(Compaction *compaction);

/*
 * For a foreign table: settles it and puts it in the log. Returns the version, or NO_VERSION if
 * nothing was left to commit. If `listing` is given, it gets the folder as it was just before.
 */
extern int64 compaction_commit_foreign(Compaction *compaction, cl_vacuum **listing);

/*
 * Takes the lock on removers, and commits a foreign table's compaction, or has a native table's
 * commit with the transaction. Returns what it did, which may be nothing. Takes over `compaction`.
 */
extern JournalEntry compaction_finish(Compaction *compaction, Patience patience);

/* The change for some compactions of one table, owned by the current memory context, or NULL. */
extern cl_change *compaction_make_change(List *compactions);
