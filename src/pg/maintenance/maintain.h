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

/*
 * Rewrites the files that are due, up to `budget_bytes` of them, or without a limit if that is 0.
 * One merge may exceed the budget, so that large files get their turn. The new version commits with
 * the transaction, which should end soon: from here on it
 * holds the writer lock. Returns false if it did nothing: no file was due, another backend is
 * compacting the table or, unless `wait`, the writer lock stayed taken.
 */
extern bool maintain_compact(Relation relation, bool wait, int64 budget_bytes);

/*
 * Whether maintain_vacuum() is worth its listing of the folder: the table has never been vacuumed,
 * or not for a tenth of its retention (between a second and a day). Cheap.
 */
extern bool maintain_vacuum_is_due(Relation relation);

/*
 * Deletes what has expired by the table's retention, and returns the number of files. Blocks no
 * reader or writer. Unless `wait`, does nothing while the table is being restored.
 */
extern int64 maintain_vacuum(Relation relation, bool wait);

/* Writes a checkpoint of the newest version if one is overdue, and says whether it did. */
extern bool maintain_checkpoint(Relation relation);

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
