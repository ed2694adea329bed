/*
 * The heap table carbonlake.native_tail, which holds the waiting rows of all streaming tables.
 *
 * A row's position is its inserter's full transaction id and then its number in that transaction.
 * So a snapshot has settled every position below that of its xmin: no row will ever appear there.
 *
 * Whoever removes rows holds the table's writer lock, and starts a new generation. That is a tuple
 * too, at the negated generation number. Within one generation rows are only added, which is what
 * lets a backend keep what it has read. A generation also has a first position, so that no scan
 * wades through the dead tuples of earlier handovers.
 */
#pragma once

#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "carbonlake/tail.h"
#include "pg/key_scan.h"
#include "pg/native/catalog.h"

/* The most rows that one transaction can add to one table's tail. */
#define TAIL_NUMBER_BITS 14
#define MAX_TAIL_INSERT_ROWS (1 << TAIL_NUMBER_BITS)

typedef struct TailRow
{
	ItemPointerData tid; /* In the heap table. */
	int64 position;
	int64 first_position; /* Of a generation. */
	TimestampTz stored_at;
	Datum content; /* A bytea, perhaps toasted. */
} TailRow;

/* One table's tail, as one snapshot sees it. */
typedef struct TailScan
{
	int64 generation; /* Zero before the first removal. */
	int64 settled;    /* Earlier rows are the same for all who see this generation. May be 0. */
	TailRow row;      /* Lasts until the next call of tail_next(). */

	/* The rest is private. */
	const NativeTable *table;
	Snapshot snapshot;
	Relation reading;
	int64 first_position;
	bool sees_own; /* A generation that this transaction has started. */
	KeyScan tuples;
} TailScan;

/*
 * Finds the generation. Returns false, and needs no tail_end(), if the table has never streamed. A
 * NULL or non-MVCC snapshot sees the newest rows. `reading` is as for catalog_find_version().
 */
extern bool tail_begin(TailScan *scan, const NativeTable *table, Snapshot snapshot,
                       Relation reading);

/* Starts at this position, or at the first row if that is later. Call it once. */
extern void tail_seek(TailScan *scan, int64 position);

/* Moves to the next row that the snapshot sees. */
extern bool tail_next(TailScan *scan);
extern void tail_end(TailScan *scan);

extern int64 tail_generation(const NativeTable *table, Snapshot snapshot);

/* Whether the transaction has removed rows from the tail, and so holds the writer lock. */
extern bool tail_has_lost_rows(const NativeTable *table);

/* The first position of a recent transaction's rows. */
extern int64 tail_position_of(TransactionId inserter);

/* The lowest position at which a row may yet appear that `snapshot` does not see. */
extern int64 tail_horizon(Snapshot snapshot);

/* Names the heap's file too, as a rewrite changes the TIDs. In the current memory context. */
extern const char *tail_generation_name(const TailScan *scan);

/* May be allocated in the current memory context. */
extern cl_bytes tail_content(const TailRow *row);

/* Adds the transaction's rows, which are byteas. Call it once, in the top transaction. */
extern void tail_append(const NativeTable *table, List *contents);

/* Opens the heap table. Leave it locked, so that the TIDs in it stay valid. */
extern Relation tail_open(LOCKMODE mode);

/* Reads a tuple, and says whether it is one of the table's rows. */
extern bool tail_parse(TupleTableSlot *slot, const NativeTable *table, TailRow *row);

/*
 * Deletes a row, and returns true; or false if another transaction has. The caller holds the writer
 * lock, and calls tail_note_removal() too.
 */
extern bool tail_delete(Relation heap, ItemPointer tid, CommandId command);

/* Starts a generation, unless the transaction has. No row may be left before `first_position`. */
extern void tail_note_removal(const NativeTable *table, int64 first_position);

/* Deletes the table's rows and its generation, for a table that is no longer native. */
extern void tail_forget(const NativeTable *table);

extern void tail_end_transaction(void);
