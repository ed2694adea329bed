/* Temporary lake tables. */
#pragma once

#include "nodes/primnodes.h"

#include "pg/native/catalog.h"
#include "pg/native/options.h"

/*
 * Gives a new table a folder among the server's temporary files, which no backup copies and a
 * restart removes. Allocates in the current memory context.
 */
extern void temporary_create_folder(NativeTable *table, const NativeOptions *options);

/* Takes each new temporary table, of any access method, since it may yet become a lake table. */
extern void temporary_note_on_commit(Oid relid, OnCommitAction action);

/* Whether the table has ON COMMIT DELETE ROWS. */
extern bool temporary_loses_rows(Oid relid);

/* Raises an error if the table is another session's. */
extern void temporary_check_ours(Relation relation);
