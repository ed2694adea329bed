/* What the current transaction has done to each native table. commit.c turns it into commits. */
#pragma once

#include "pg/native/catalog.h"
#include "pg/native/pending.h"

/* The time from the first write, or from a TRUNCATE, until the next TRUNCATE. */
typedef struct Epoch
{
	struct Epoch *previous; /* Comes back if `subtransaction` aborts. */
	SubTransactionId subtransaction;
	bool truncated;    /* The committed files are gone. */
	PendingRows *rows; /* NULL until the first insert. */
} Epoch;

typedef struct TableChanges
{
	const NativeTable *table;
	Epoch *epoch; /* The newest, or NULL. */

	/* The subtransactions that did so, or InvalidSubTransactionId. */
	SubTransactionId created;
	SubTransactionId dropped;

	/* For a table that this transaction created. */
	const cl_schema *schema;
	List *made_directories;
} TableChanges;

/* Lasts until the transaction ends. */
extern MemoryContext changes_context(void);

/* NULL if the transaction has not touched the table. */
extern TableChanges *changes_find(Oid relid);

/* Starts tracking a table, whose entry must be in changes_context(), if that is not yet done. */
extern TableChanges *changes_track(const NativeTable *table);

/* Where the table's new rows go. The first call checks that the table may be written. */
extern PendingRows *changes_open_rows(Relation relation);

/* These take NULL for an untouched table. The rows are NULL if there are none. */
extern PendingRows *changes_rows(const TableChanges *changes);
extern bool changes_truncated(const TableChanges *changes);

extern void changes_truncate(Relation relation);

/* Whether some table's contents differ from what another process would read. */
extern bool changes_hide_rows(void);

/* Calls pending_end_load() for every table. */
extern void changes_end_loads(CommandId first_command);

/* The tables that are created, dropped or written, in OID order. */
extern List *changes_list(void);

/* Makes any further write an error, since the commit would miss it. */
extern void changes_seal(void);

/* Undoes a subtransaction's work, and removes its files. Cannot fail. */
extern void changes_roll_back(SubTransactionId aborted);

/* Ends the transaction, and removes the files that it leaves unused. Cannot fail. */
extern void changes_end(bool committed);
