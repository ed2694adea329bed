/*
 * Records finished work for the view carbonlake.maintenance_log. An entry is a heap row, so it
 * rolls back with the work. The newest hundred of each table and task are kept.
 */
#pragma once

#include "datatype/timestamp.h"

#include "pg/maintenance/task.h"

/* Zero is the default of every count. */
typedef struct JournalEntry
{
	Oid relid;
	MaintenanceTask task;
	TimestampTz started_at;
	bool automatic;      /* No user asked for it. Implied in the worker. */
	int64 files_removed; /* From the table's newest version or, by vacuum, from storage. */
	int64 files_added;
	int64 num_rows;    /* Written. */
	int64 size_bytes;  /* Written or, by vacuum, freed. */
	const char *error; /* Why it failed, or NULL. */
} JournalEntry;

/* Checks no privilege and waits for nobody. Works at pre-commit, but not in relation_vacuum. */
extern void journal_record(const JournalEntry *entry);

typedef struct JournalState
{
	TimestampTz finished_at; /* Of the newest entry, or zero. */
	int failures;            /* Entries since the last success. */
	const char *error;       /* Of the newest entry, in the current memory context, or NULL. */
} JournalState;

extern JournalState journal_state(Oid relid, MaintenanceTask task);

/* Deletes a table's entries. Their errors may quote its values. */
extern void journal_forget(Oid relid);

/* Has DROP TABLE do that. */
extern void journal_init(void);
