/*
 * What the current transaction has inserted into, and deleted from, one lake table of either kind,
 * and which of that each command sees. An UPDATE is a deletion and an insertion.
 *
 * Savepoints and the end of the transaction are handled here: the owner only forgets its pointer.
 * Subtransaction ids grow, so the work of one that is still open, and of all its children, is
 * whatever has an id no less than its own. Nothing needs doing when one commits.
 */
#pragma once

#include "storage/itemptr.h"

#include "carbonlake/change.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/write/command.h"
#include "pg/write/pending.h"

typedef struct TableWrites TableWrites;

/* Lasts until the transaction has ended. */
extern MemoryContext writes_context(void);

/*
 * The schema, and what the options point to, must be in writes_context(). The prefixes of file
 * names are filled in here. Do not use the result in a callback for COMMIT or ABORT.
 */
extern TableWrites *writes_create(const cl_schema *schema, const cl_write_options *options);

/* Saves time, as cl_pending_create_like() does. `model` may be NULL, and outlasts the writes. */
extern void writes_use_model(TableWrites *writes, const cl_pending *model);

/* Copies a row, which has a value for each field, and sets its TID. */
extern void writes_insert(TableWrites *writes, const cl_value *row, CommandId command,
                          ItemPointer tid);

/* The same for a row that the caller has deleted from the tail, where it had `old_tid`. */
extern void writes_insert_handed_over(TableWrites *writes, const cl_value *row, CommandId command,
                                      ItemPointer old_tid);

/*
 * Deletes a row whose TID a scan of `relation`, or writes_insert(), made. Returns InvalidCommandId,
 * or else does nothing and returns the command that has deleted the row already. If that is an
 * UPDATE's second match, raises an error instead, as carbonlake.multiple_matches says.
 */
extern CommandId writes_delete(TableWrites *writes, Relation relation, ItemPointer tid,
                               CommandId command, DeletionKind kind);

/* The result of writes_delete(), and its error, without the deletion. `writes` may be NULL. */
extern CommandId writes_find_deletion(TableWrites *writes, Relation relation, ItemPointer tid,
                                      CommandId command, DeletionKind kind);

/*
 * Deletes every row of file `index` of a source that writes_open_source() made, without reading it.
 * Returns how many were left to delete.
 */
extern int64 writes_delete_file(TableWrites *writes, LakeSource *source, int64 index,
                                CommandId command);

/*
 * Moves a TID to the newest version of its row. Follows only the updates that were made while a
 * cursor was open, as nothing else can hold an old TID. `writes` may be NULL.
 */
extern void writes_follow_updates(TableWrites *writes, ItemPointer tid);

/*
 * Replaces all rows, pending ones included, with those of `restored`, or with none if that is
 * NULL. Keeps its own handle. The caller has made sure that no query is using the table.
 */
extern void writes_replace(TableWrites *writes, const cl_snapshot *restored);

/* Keeps the transaction's new rows out of the row tail, however few they are. */
extern void writes_require_files(TableWrites *writes);

/*
 * Has the commit recorded as an overwrite, and requires files. `predicate` is in UTF-8 and is
 * copied; NULL means the whole table. Call it after any writes_replace().
 */
extern void writes_note_overwrite(TableWrites *writes, const char *predicate);

/* Gives the commit one more parameter in the history. Both strings last to the transaction's end.
 */
extern void writes_set_parameter(TableWrites *writes, const char *name, const char *value);

/* For the commit: has this version remove the files of `earlier`, which is finished before it. */
extern void writes_supersede(TableWrites *writes, const TableWrites *earlier);

/*
 * Opens a table as `snapshot` sees it: `committed`, which may be NULL, overlaid with `writes`,
 * which may be too. `committed` and `schema` must outlive the source, which is in the current
 * memory context and makes TIDs. The caller sets `fields` and `missing`. A NULL or non-MVCC
 * snapshot sees every command.
 */
extern LakeSource *writes_open_source(TableWrites *writes, Relation relation,
                                      cl_snapshot *committed, const cl_schema *schema,
                                      Snapshot snapshot);

/*
 * A value for each field of a row, even a deleted one, in the table's own types. NULL if there is
 * no such row. They last until the next fetch, from any table. `writes` may be NULL. Not for
 * rows of the tail.
 */
extern const cl_value *writes_fetch(TableWrites *writes, Relation relation, ItemPointer tid);

/* Judges by this transaction's commands only. SnapshotAny sees deleted rows. `writes` may be NULL.
 */
extern bool writes_is_visible(TableWrites *writes, Relation relation, ItemPointer tid,
                              Snapshot snapshot);

/* Sorts pending rows into files now, if the commands from `first_command` on were a bulk load. */
extern void writes_end_load(TableWrites *writes, CommandId first_command);

typedef struct WriteCounts
{
	int64 inserted; /* Pending rows that are not deleted. */
	int64 deleted;  /* Committed rows. */
	bool replaced;
	bool overwritten;
	const cl_snapshot *restored; /* As given to writes_replace(). */
} WriteCounts;

/* All zero for NULL. */
extern WriteCounts writes_count(const TableWrites *writes);

/* Whether there is nothing to commit. True for NULL. */
extern bool writes_are_empty(const TableWrites *writes);

/* Whether the transaction only adds rows, which may wait in the tail. */
extern bool writes_only_append(const TableWrites *writes);

/* As pending_visit(), for writes that only append. */
extern bool writes_visit_rows(TableWrites *writes, RowVisitor visit, void *argument);

/* For the commit, which has stored the rows in another way. */
extern void writes_forget(TableWrites *writes);

/*
 * For the commit. Writes and syncs the data files, and sets the request's `remove_all`, `restored`,
 * `deletions`, `files` and `num_updated_rows`, and its `operation` after a MERGE. The caller has
 * set `base`. Without `use_vectors`, the other rows of each file that loses some are written again.
 * Nothing may follow but writes_keep_files().
 */
extern void writes_finish(TableWrites *writes, bool use_vectors, cl_change_request *request);

/* What writes_finish() wrote. */
extern void writes_count_files(const TableWrites *writes, int64 *num_files, int64 *size_bytes);

/* Leaves the files in place, because their commit has happened or may have. Cannot fail. */
extern void writes_keep_files(TableWrites *writes);

/* Raises the serialization failure for a row that another transaction may have changed. */
extern void writes_report_conflict(Relation relation) pg_attribute_noreturn();
