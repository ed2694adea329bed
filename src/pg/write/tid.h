/*
 * Row identity. A TID holds 47 bits. With the top one set, the rest is a pending row's arrival
 * number. Otherwise it is a slot and a position in the slot, where a slot stands for 2^24 rows of
 * one committed file. Slots are given out on first sight, and last until the transaction ends.
 *
 * The upper half of the arrival numbers stands for rows of a streaming table's tail, by their heap
 * TIDs.
 */
#pragma once

#include "storage/itemptr.h"

#include "carbonlake.h"

/* A committed row's id is its file's index, shifted left by this, plus its position. */
#define ROW_ID_POSITION_BITS 36

typedef struct TidOrigin TidOrigin;

/* Makes TIDs for the row ids of one snapshot. Start with `slot` at -1. */
typedef struct TidMaker
{
	Oid relid;
	uint32 epoch; /* Changes when the transaction replaces all rows. */
	int64 version;
	cl_snapshot *snapshot;

	/* The last slot used, and the row id at its start. */
	int slot;
	int64 slot_row_id;

	TidOrigin *origin;
	uint64 origins_released;
} TidMaker;

/* A row, in the newest version in which a scan of this transaction has seen its file. */
typedef struct CommittedRow
{
	cl_snapshot *snapshot; /* Lasts until another TID is made. */
	uint64 snapshot_id;    /* Never reused in this process. */
	int64 version;
	int64 row_id;
	int slot;
	uint32 epoch;
	bool may_be_dead; /* The TID may come from a scan of an older version. */
} CommittedRow;

extern void tid_from_arrival(uint64 arrival, ItemPointer tid);
extern void tid_from_row_id(TidMaker *maker, int64 row_id, ItemPointer tid);

/* False unless the TID has the form of a pending row's. */
extern bool tid_to_arrival(ItemPointer tid, uint64 *arrival);

/* Between the heap TID of a row of the tail, and the lake table's ways to name that row. */
extern uint64 tid_arrival_of_tail_row(ItemPointer heap_tid);
extern bool tid_is_in_tail(ItemPointer tid);
extern bool tid_to_tail_row(ItemPointer tid, ItemPointer heap_tid);

/* False unless a scan of the relation made the TID, for a committed row. */
extern bool tid_to_row(Oid relid, ItemPointer tid, CommittedRow *row);

extern void tid_end_transaction(void);
