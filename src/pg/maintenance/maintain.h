/*
 * The upkeep of a lake table of either kind. The caller has the relation open with at least
 * AccessShareLock, in an ordinary transaction with an active snapshot, and has checked privileges.
 * The work reports its own progress, and is journaled. A failure is an error.
 */
#pragma once

#include "utils/relcache.h"

/* The relation's auto_maintenance option, or its default. */
extern bool maintain_is_automatic(Relation relation);

/* Reads the newest version's list of files, and no data. False for a table that is not ours. */
extern bool maintain_compaction_is_due(Relation relation);

typedef enum CompactionOutcome
{
	COMPACTION_NOT_NEEDED, /* No file is due, or another backend is compacting the table. */
	COMPACTION_GIVEN_UP,   /* The writer lock stayed taken, or the files changed meanwhile. */
	COMPACTION_DONE
} CompactionOutcome;

/*
 * Rewrites the files that are due, up to `budget_bytes` of them. One merge may exceed the budget,
 * so that large files get their turn. The new version commits with the transaction, which should
 * end soon: from here on it holds the writer lock.
 */
extern CompactionOutcome maintain_compact(Relation relation, int64 budget_bytes);

/*
 * Whether maintain_vacuum() is worth its listing of the folder: the table has never been vacuumed,
 * or not for a tenth of its retention (between a second and a day). Cheap.
 */
extern bool maintain_vacuum_is_due(Relation relation);

/*
 * Deletes what has expired by the table's retention, and returns the number of files. Blocks no
 * reader or writer. Does nothing while the table is being restored.
 */
extern int64 maintain_vacuum(Relation relation);

/* Commits write checkpoints, so one is due only if that failed, or another engine leaves it out. */
extern bool maintain_checkpoint_is_due(Relation relation);

/* Writes a checkpoint of the newest version, for a table of which one is due. */
extern void maintain_checkpoint(Relation relation);

/*
 * For a pre-commit step that is about to add files to a table, before it takes the commit lock.
 * While no worker runs, compacts a bounded amount if that is due. Raises no error but a cancel.
 */
extern void maintain_after_write(Oid relid);

/* For the access method's relation_vacuum. The work is done in VACUUM's last transaction. */
extern void maintain_after_vacuum(Relation relation);

/* For _PG_init(): just before native_init(), and just after it, as commit steps run in order. */
extern void maintain_init_early(void);
extern void maintain_init_late(void);
