#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "pg/shared_memory.h"

typedef struct Piece
{
	const char *name;
	Size size;
	void (*attach)(void *memory);
} Piece;

static List *pieces; /* In TopMemoryContext. */

static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

static void
request_memory(void)
{
	ListCell *cell;

	if (next_shmem_request != NULL)
		next_shmem_request();
	foreach (cell, pieces)
		RequestAddinShmemSpace(CACHELINEALIGN(((const Piece *) lfirst(cell))->size));
}

static void
attach_memory(void)
{
	ListCell *cell;

	if (next_shmem_startup != NULL)
		next_shmem_startup();
	foreach (cell, pieces)
	{
		const Piece *piece = lfirst(cell);
		bool found;

		piece->attach(memset(ShmemInitStruct(piece->name, piece->size, &found), 0, piece->size));
	}
}

void
shared_memory_request(const char *name, Size size, void (*attach)(void *memory))
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	Piece *piece = palloc(sizeof(Piece));

	if (pieces == NIL)
	{
		next_shmem_request = shmem_request_hook;
		shmem_request_hook = request_memory;
		next_shmem_startup = shmem_startup_hook;
		shmem_startup_hook = attach_memory;
	}
	*piece = (Piece){name, size, attach};
	pieces = lappend(pieces, piece);
	MemoryContextSwitchTo(previous);
}
