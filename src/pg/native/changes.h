/* What the current transaction has done to each native table. commit.c turns it into commits. */
#pragma once

#include "nodes/bitmapset.h"

#include "pg/native/catalog.h"
#include "pg/native/shape.h"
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
	Oid relid; /* The table's, or that of the transient relation of its rewrite. */
	const NativeTable *table;
	TableWrites *writes;     /* NULL until the first write. A change of shape may replace it. */
	bool use_vectors;        /* Set with `writes`. */
	bool may_remove;         /* The table's features have been found to allow deletions. */
	RowCodec *codec;         /* NULL until changes_codec(). */
	RowRules *rules;         /* Set with `writes`. NULL unless the log declares some. */
	int64 flush_interval_us; /* Set with `writes`. */
	WriterState writer;
	TableWrites *preface; /* NULL until changes_open_preface(). */

	cl_snapshot *base;       /* The newest version when one was first needed, or NULL. */
	const TableShape *shape; /* NULL while the table is as `base` has it. */
	List *earlier_shapes;    /* For savepoints, oldest first. */

	/* The subtransactions that did so, or InvalidSubTransactionId. */
	SubTransactionId opened; /* Invalid once that has aborted, and so released its locks. */
	SubTransactionId created;
	SubTransactionId dropped;
	bool is_taken; /* Another writer has the dropped table now, so its folder stays. */

	/* For a table that this transaction created. */
	List *made_directories;
	bool was_heap;
	struct TableChanges *predecessor; /* The lake table that the relation was before, or NULL. */
} TableChanges;

/* NULL if the transaction has not touched the table. */
extern TableChanges *changes_find(Oid relid);

/* Starts tracking a table, whose entry must be in writes_context(), if that is not yet done. */
extern TableChanges *changes_track(const NativeTable *table);

/* The first settles a change of columns that is under way. The second is for those who do that. */
extern TableChanges *changes_open(Relation relation);
extern TableChanges *changes_open_unsettled(Relation relation);

/*
 * The newest version when one was first needed, or NULL if there is none; and the schema. Both have
 * the columns of the table's shape, and last until the transaction ends.
 */
extern cl_snapshot *changes_newest(TableChanges *changes);
extern const cl_schema *changes_schema(TableChanges *changes);

/*
 * Opens a table that is about to get another shape, and is locked against all others. Its newest
 * version is looked up again, as inserters may have committed since this transaction's first write.
 */
extern TableChanges *changes_open_for_reshape(Relation relation);

/* NULL unless the transaction has given the table one. */
extern const TableShape *changes_shape(Oid relid);

/* `writes` are the table's present ones, if they suit the shape, or NULL. Savepoints undo this. */
extern void changes_set_shape(TableChanges *changes, const TableShape *shape, TableWrites *writes);

/* A transient relation commits nothing. In the end the table takes its shape and its writes. */
extern TableChanges *changes_track_transient(Oid transient, const NativeTable *table);
extern void changes_take_transient(TableChanges *changes, const TableChanges *transient);

/* NULL if the transaction has not written to the table. */
extern TableWrites *changes_writes(Relation relation);

/* The first call of each checks that rows may be added to the table, or removed from it. */
extern TableWrites *changes_open_for_insert(Relation relation);
extern TableWrites *changes_open_for_delete(Relation relation);

/*
 * For rows that are to be a version of their own, just before the transaction's. Call it once, as
 * the commit begins, for a table that has no shape.
 */
extern TableWrites *changes_open_preface(Relation relation);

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

/* Whether the transaction has created the table, or changed its columns or rows. */
extern bool changes_exist(const TableChanges *changes);

/* The tables that are created, dropped or written, in OID order. */
extern List *changes_list(void);

/* Undoes a subtransaction's DDL, and removes the folders that it made. Cannot fail. */
extern void changes_roll_back(SubTransactionId aborted);

/* Ends the transaction, and removes the folders that it leaves unused. Cannot fail. */
extern void changes_end(bool committed);
