/*
 * Row identity. A TID holds 47 bits. With the top one set, the rest is a pending row's arrival
 * number. Otherwise it is a slot and a position in the slot, where a slot stands for 2^24 rows of
 * one committed file. Slots are given out on first sight, and last until the transaction ends.
 */
#pragma once

#include "storage/itemptr.h"

#include "carbonlake.h"

/* Makes TIDs for the row ids of one snapshot. Start with `slot` at -1. */
typedef struct TidMaker
{
	Oid relid;
	int64 version;
	cl_snapshot *snapshot;

	/* The last slot used, and the row id at its start. */
	int slot;
	int64 slot_row_id;
} TidMaker;

extern void tid_from_arrival(uint64 arrival, ItemPointer tid);
extern void tid_from_row_id(TidMaker *maker, int64 row_id, ItemPointer tid);

/* False unless the TID has the form of a pending row's. */
extern bool tid_to_arrival(ItemPointer tid, uint64 *arrival);

/* Finds a version that has the committed row, and its id there. False if no scan made the TID. */
extern bool tid_to_row_id(Oid relid, ItemPointer tid, int64 *version, int64 *row_id);

extern void tid_end_transaction(void);
