/* What the current transaction has done to each native table. commit.c turns it into commits. */
#pragma once

#include "nodes/bitmapset.h"

#include "pg/native/catalog.h"
#include "pg/write/codec.h"
#include "pg/write/rules.h"
#include "pg/write/writes.h"

/* For queue.c. All zero unless the transaction holds the table's writer lock. */
typedef struct WriterState
{
	bool locked;
	int64 newest;               /* No row has been deleted since this version. */
	Bitmapset *unchanged_slots; /* Of TIDs from older versions, whose files are the same in it. */
} WriterState;

typedef struct TableChanges
{
	const NativeTable *table;
	TableWrites *writes; /* NULL until the first write. */
	bool use_vectors;    /* Set with `writes`. */
	bool may_remove;     /* The table's features have been found to allow deletions. */
	RowCodec *codec;     /* NULL until changes_codec(). */
	RowRules *rules;     /* Set with `writes`. NULL unless the log declares some. */
	WriterState writer;

	/* The subtransactions that did so, or InvalidSubTransactionId. */
	SubTransactionId created;
	SubTransactionId dropped;
	bool is_taken; /* Another writer has the dropped table now, so its folder stays. */

	/* For a table that this transaction created. */
	const cl_schema *schema;
	cl_field_list partition_columns;
	List *made_directories;
} TableChanges;

/* NULL if the transaction has not touched the table. */
extern TableChanges *changes_find(Oid relid);

/* Starts tracking a table, whose entry must be in writes_context(), if that is not yet done. */
extern TableChanges *changes_track(const NativeTable *table);
extern TableChanges *changes_open(Relation relation);

/* NULL if the transaction has not written to the table. */
extern TableWrites *changes_writes(Relation relation);

/* The first call of each checks that rows may be added to the table, or removed from it. */
extern TableWrites *changes_open_for_insert(Relation relation);
extern TableWrites *changes_open_for_delete(Relation relation);

extern RowCodec *changes_codec(Relation relation);

/* As codec_encode(), for a table that is open for inserts. Enforces an adopted table's rules. */
extern const cl_value *changes_encode(Relation relation, TupleTableSlot *slot);

extern void changes_truncate(Relation relation);

/*
 * Gives the table the rows of one of its versions, in place of all others, as this transaction's
 * commit. The caller holds ExclusiveLock, and has checked privileges and that no query uses the
 * table. Above READ COMMITTED, a commit that the snapshot misses is a serialization failure.
 */
extern void native_restore(Relation relation, const cl_snapshot *restored);

/* Whether the transaction has created the table, or changed its rows. */
extern bool changes_exist(const TableChanges *changes);

/* The tables that are created, dropped or written, in OID order. */
extern List *changes_list(void);

/* Undoes a subtransaction's CREATE and DROP, and removes their folders. Cannot fail. */
extern void changes_roll_back(SubTransactionId aborted);

/* Ends the transaction, and removes the folders that it leaves unused. Cannot fail. */
extern void changes_end(bool committed);
