#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "carbonlake/columns.h"
#include "pg/lake.h"
#include "pg/write/tid.h"

/* The core's row ids, as core/exec/source.h lays them out. */
#define ROW_ID_PENDING (INT64CONST(1) << 62)

#define TID_PENDING (UINT64CONST(1) << 46)
#define TID_TAIL (UINT64CONST(1) << 45) /* With TID_PENDING. */
#define HEAP_OFFSET_BITS 11
#define TID_OFFSET_BITS 15
#define SLOT_POSITION_BITS 24
#define MAX_SLOTS ((int) (TID_PENDING >> SLOT_POSITION_BITS))

#define LOW_BITS(value, bits) ((value) & ((INT64CONST(1) << (bits)) - 1))

/* A snapshot that slots name their rows by. */
struct TidOrigin
{
	MemoryContext context; /* Holds this, and the handle. */
	cl_snapshot *snapshot;
	int64 version;
	uint64 id;
	int num_slots;
};

typedef struct SlotKey
{
	Oid relid;
	uint32 epoch;
	int64 first_position;
	const char *path;
} SlotKey;

typedef struct Slot
{
	SlotKey key;
	int number;

	/* The newest version that it was seen in. A file's index differs from version to version. */
	TidOrigin *origin;
	int64 first_row_id;
	bool several_versions;
} Slot;

/* Both are in TopTransactionContext. */
static HTAB *slots_by_file;
static List *slots;

/* Tells a maker that its origin may be gone. */
static uint64 origins_released;

static void
encode(uint64 id, ItemPointer tid)
{
	ItemPointerSet(tid, (BlockNumber) (id >> TID_OFFSET_BITS),
	               (OffsetNumber) (LOW_BITS(id, TID_OFFSET_BITS) + 1));
}

static bool
decode(ItemPointer tid, uint64 *id)
{
	uint64 offset = ItemPointerGetOffsetNumberNoCheck(tid);

	*id = ((uint64) ItemPointerGetBlockNumberNoCheck(tid) << TID_OFFSET_BITS) + offset - 1;
	return offset >= 1 && offset <= (1 << TID_OFFSET_BITS);
}

static uint32
hash_slot_key(const void *pointer, Size size)
{
	const SlotKey *key = pointer;

	return hash_combine(hash_bytes((const unsigned char *) key->path, (int) strlen(key->path)),
	                    key->relid);
}

static int
compare_slot_keys(const void *left, const void *right, Size size)
{
	const SlotKey *a = left;
	const SlotKey *b = right;

	return a->relid != b->relid || a->epoch != b->epoch || a->first_position != b->first_position ||
	       strcmp(a->path, b->path) != 0;
}

static Slot *
add_slot(SlotKey key)
{
	MemoryContext previous;
	Slot *slot;

	if (list_length(slots) == MAX_SLOTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("cannot identify rows of more than %d lake files in one transaction",
		               MAX_SLOTS));
	previous = MemoryContextSwitchTo(TopTransactionContext);
	key.path = pstrdup(key.path);
	slots = lappend(slots, NULL);
	slot = hash_search(slots_by_file, &key, HASH_ENTER, NULL);
	*slot = (Slot){.key = key, .number = list_length(slots) - 1};
	llast(slots) = slot;
	MemoryContextSwitchTo(previous);
	return slot;
}

/* The maker's snapshot may not last, so slots share a handle of their own. */
static TidOrigin *
maker_origin(TidMaker *maker)
{
	static uint64 next_id;
	MemoryContext context;
	cl_snapshot **copy;
	TidOrigin *origin;

	if (maker->origin != NULL && maker->origins_released == origins_released)
		return maker->origin;
	context =
	    AllocSetContextCreate(TopTransactionContext, "carbonlake origin", ALLOCSET_SMALL_SIZES);
	copy = LAKE_OWNER(cl_snapshot, context);
	lake_check(cl_snapshot_copy(maker->snapshot, copy));
	origin = MemoryContextAlloc(context, sizeof(TidOrigin));
	*origin = (TidOrigin){context, *copy, maker->version, ++next_id};
	maker->origin = origin;
	maker->origins_released = origins_released;
	return origin;
}

static void
move_slot(Slot *slot, TidMaker *maker, int64 first_row_id)
{
	TidOrigin *left = slot->origin;

	slot->origin = maker_origin(maker);
	slot->origin->num_slots++;
	slot->first_row_id = first_row_id;
	if (left != NULL && --left->num_slots == 0)
	{
		MemoryContextDelete(left->context);
		maker->origins_released = ++origins_released;
	}
}

static int
find_slot(TidMaker *maker, int64 first_row_id)
{
	SlotKey key = {maker->relid, maker->epoch, LOW_BITS(first_row_id, ROW_ID_POSITION_BITS)};
	int64 num_rows;
	Slot *slot;

	if (slots_by_file == NULL)
	{
		HASHCTL control = {.keysize = sizeof(SlotKey),
		                   .entrysize = sizeof(Slot),
		                   .hash = hash_slot_key,
		                   .match = compare_slot_keys,
		                   .hcxt = TopTransactionContext};

		slots_by_file = hash_create("carbonlake file slots", 64, &control,
		                            HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	}
	lake_check(cl_snapshot_file(maker->snapshot, first_row_id >> ROW_ID_POSITION_BITS, &key.path,
	                            &num_rows));
	slot = hash_search(slots_by_file, &key, HASH_FIND, NULL);
	if (slot == NULL)
		slot = add_slot(key);
	if (slot->origin != NULL && slot->origin->version != maker->version)
		slot->several_versions = true;
	if (slot->origin == NULL || slot->origin->version < maker->version ||
	    !cl_snapshot_same_columns(slot->origin->snapshot, maker->snapshot))
		move_slot(slot, maker, first_row_id);
	return slot->number;
}

void
tid_from_arrival(uint64 arrival, ItemPointer tid)
{
	encode(TID_PENDING | arrival, tid);
}

void
tid_from_row_id(TidMaker *maker, int64 row_id, ItemPointer tid)
{
	int64 position = LOW_BITS(row_id, SLOT_POSITION_BITS);

	if (row_id & ROW_ID_PENDING)
	{
		tid_from_arrival(row_id & ~ROW_ID_PENDING, tid);
		return;
	}
	if (maker->slot < 0 || maker->slot_row_id != row_id - position)
	{
		maker->slot = find_slot(maker, row_id - position);
		maker->slot_row_id = row_id - position;
	}
	encode(((uint64) maker->slot << SLOT_POSITION_BITS) | position, tid);
}

bool
tid_to_arrival(ItemPointer tid, uint64 *arrival)
{
	uint64 id;

	if (!decode(tid, &id) || !(id & TID_PENDING) || (id & TID_TAIL))
		return false;
	*arrival = id & ~TID_PENDING;
	return true;
}

uint64
tid_arrival_of_tail_row(ItemPointer heap_tid)
{
	StaticAssertStmt(MaxHeapTuplesPerPage < (1 << HEAP_OFFSET_BITS), "an offset must fit");
	return TID_TAIL | (uint64) ItemPointerGetBlockNumber(heap_tid) << HEAP_OFFSET_BITS |
	       ItemPointerGetOffsetNumber(heap_tid);
}

bool
tid_to_tail_row(ItemPointer tid, ItemPointer heap_tid)
{
	uint64 id;

	if (!decode(tid, &id) || !(id & TID_PENDING) || !(id & TID_TAIL))
		return false;
	id &= ~(TID_PENDING | TID_TAIL);
	if (id >> HEAP_OFFSET_BITS > MaxBlockNumber || LOW_BITS(id, HEAP_OFFSET_BITS) == 0)
		return false;
	ItemPointerSet(heap_tid, (BlockNumber) (id >> HEAP_OFFSET_BITS),
	               (OffsetNumber) LOW_BITS(id, HEAP_OFFSET_BITS));
	return true;
}

bool
tid_is_in_tail(ItemPointer tid)
{
	ItemPointerData heap_tid;

	return tid_to_tail_row(tid, &heap_tid);
}

bool
tid_to_row(Oid relid, ItemPointer tid, CommittedRow *row)
{
	const Slot *slot;
	uint64 id;

	if (!decode(tid, &id) || (id >> SLOT_POSITION_BITS) >= (uint64) list_length(slots))
		return false;
	slot = list_nth(slots, (int) (id >> SLOT_POSITION_BITS));
	if (slot == NULL || slot->origin == NULL || slot->key.relid != relid)
		return false;
	*row = (CommittedRow){.snapshot = slot->origin->snapshot,
	                      .snapshot_id = slot->origin->id,
	                      .version = slot->origin->version,
	                      .row_id = slot->first_row_id + (int64) LOW_BITS(id, SLOT_POSITION_BITS),
	                      .slot = slot->number,
	                      .epoch = slot->key.epoch,
	                      .may_be_dead = slot->several_versions};
	return true;
}

void
tid_end_transaction(void)
{
	slots_by_file = NULL;
	slots = NIL;
}
