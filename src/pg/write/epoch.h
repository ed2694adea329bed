/* The inside of TableWrites, for this folder only. */
#pragma once

#include "utils/hsearch.h"

#include "pg/write/layers.h"
#include "pg/write/pending.h"
#include "pg/write/writes.h"

/* The time from the first write, or from a replacement of all rows, until the next replacement. */
typedef struct Epoch
{
	MemoryContext context;  /* Holds this, and all that it points to but `previous`. */
	struct Epoch *previous; /* Comes back if `subtransaction` aborts. */
	SubTransactionId subtransaction;
	uint32 id;             /* Zero unless the committed files are replaced, ... */
	cl_snapshot *restored; /* ... by these, or by none. */

	PendingRows *rows; /* NULL until the first insertion. */
	DeletionLayers *deletions;

	SubTransactionId overwritten; /* The first that ran an overwrite, or InvalidSubTransactionId. */
	const char *predicate;        /* Of that overwrite. NULL for the whole table. */

	SubTransactionId handed_over; /* The first that took rows from the tail, likewise. */

	CommandId last_command;
	SubTransactionId merged;  /* The first that ran a MERGE, or InvalidSubTransactionId. */
	ItemPointerData updating; /* If valid, the next insertion is this row's new version. */
	bool cursor_is_open;      /* As of the start of `last_command`. */
	HTAB *new_versions;       /* Of NewVersion, or NULL. */
} Epoch;

struct TableWrites
{
	const cl_schema *schema;
	cl_write_options options;
	const cl_pending *model;       /* Or NULL. */
	Epoch *epoch;                  /* The newest, or NULL. */
	bool needs_files;              /* Not undone with a subtransaction, as files are never wrong. */
	const char *parameter[2];      /* See writes_set_parameter(). */
	const TableWrites *superseded; /* Or NULL. */
	int num_files;                 /* These two are set by writes_finish(). */
	const cl_data_file *files;
};

/* Undoes the work of a subtransaction, or of the transaction, and removes its files. Cannot fail.
 */
extern void writes_roll_back(TableWrites *writes, SubTransactionId aborted);

/* `writes` may be NULL. */
extern Deleter writes_find_deleter(TableWrites *writes, Relation relation, ItemPointer tid);
