#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/source.h"

typedef struct ChangesEntry
{
	Oid relid;
	TableChanges changes;
} ChangesEntry;

static MemoryContext context;
static HTAB *by_relid;
static List *tracked;        /* Of TableChanges, oldest first. */
static TableChanges *latest; /* Saves a lookup for each inserted row. */
static bool sealed;

MemoryContext
changes_context(void)
{
	if (context == NULL)
		context = AllocSetContextCreate(TopTransactionContext, "carbonlake changes",
		                                ALLOCSET_DEFAULT_SIZES);
	return context;
}

TableChanges *
changes_find(Oid relid)
{
	ChangesEntry *entry;

	if (latest != NULL && latest->table->relid == relid)
		return latest;
	entry = by_relid ? hash_search(by_relid, &relid, HASH_FIND, NULL) : NULL;
	if (entry == NULL)
		return NULL;
	latest = &entry->changes;
	return latest;
}

static void
check_not_sealed(void)
{
	if (unlikely(sealed))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
		        errmsg("cannot change a lake table while its transaction commits"));
}

TableChanges *
changes_track(const NativeTable *table)
{
	TableChanges *changes = changes_find(table->relid);
	MemoryContext previous;
	ChangesEntry *entry;

	check_not_sealed();
	if (changes != NULL)
		return changes;

	previous = MemoryContextSwitchTo(changes_context());
	if (by_relid == NULL)
	{
		HASHCTL control = {
		    .keysize = sizeof(Oid), .entrysize = sizeof(ChangesEntry), .hcxt = context};

		by_relid =
		    hash_create("carbonlake changes", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(by_relid, &table->relid, HASH_ENTER, NULL);
	entry->changes = (TableChanges){.table = table};
	tracked = lappend(tracked, &entry->changes);
	MemoryContextSwitchTo(previous);
	return &entry->changes;
}

/* The commit checks again. Checking now spares the user a load that cannot be committed. */
static TableChanges *
begin_write(Relation relation)
{
	TableChanges *changes = changes_find(RelationGetRelid(relation));

	check_not_sealed();
	if (changes == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(changes_context());

		changes = changes_track(source_table(relation));
		MemoryContextSwitchTo(previous);
	}
	location_check_writable(changes->table);
	return changes;
}

static void
push_epoch(TableChanges *changes, bool truncated)
{
	Epoch *epoch = MemoryContextAlloc(context, sizeof(Epoch));

	*epoch = (Epoch){.previous = changes->epoch,
	                 .subtransaction = GetCurrentSubTransactionId(),
	                 .truncated = truncated};
	changes->epoch = epoch;
}

/* Drops the epochs that began in `subtransaction` or its children. */
static void
pop_epochs(TableChanges *changes, SubTransactionId subtransaction)
{
	while (changes->epoch != NULL && changes->epoch->subtransaction >= subtransaction)
	{
		Epoch *epoch = changes->epoch;

		changes->epoch = epoch->previous;
		if (epoch->rows != NULL)
			pending_free(epoch->rows);
		pfree(epoch);
	}
}

PendingRows *
changes_open_rows(Relation relation)
{
	TableChanges *changes = changes_find(RelationGetRelid(relation));
	PendingRows *rows = changes_rows(changes);

	if (likely(rows != NULL && !sealed))
		return rows;

	changes = begin_write(relation);
	if (changes->epoch == NULL)
		push_epoch(changes, false);
	changes->epoch->rows = pending_create(relation, changes->table, context);
	return changes->epoch->rows;
}

PendingRows *
changes_rows(const TableChanges *changes)
{
	return changes != NULL && changes->epoch != NULL ? changes->epoch->rows : NULL;
}

bool
changes_truncated(const TableChanges *changes)
{
	return changes != NULL && changes->epoch != NULL && changes->epoch->truncated;
}

void
changes_truncate(Relation relation)
{
	TableChanges *changes = begin_write(relation);

	/* No rollback can bring these back without undoing them too. */
	pop_epochs(changes, GetCurrentSubTransactionId());
	push_epoch(changes, true);
}

static bool
has_new_contents(const TableChanges *changes)
{
	const PendingRows *rows = changes_rows(changes);

	return changes_truncated(changes) || (rows != NULL && pending_count(rows) > 0);
}

bool
changes_hide_rows(void)
{
	ListCell *cell;

	foreach (cell, tracked)
	{
		if (has_new_contents(lfirst(cell)))
			return true;
	}
	return false;
}

void
changes_end_loads(CommandId first_command)
{
	ListCell *cell;

	foreach (cell, tracked)
	{
		PendingRows *rows = changes_rows(lfirst(cell));

		if (rows != NULL)
			pending_end_load(rows, first_command);
	}
}

static int
compare_relids(const ListCell *left, const ListCell *right)
{
	Oid a = ((const TableChanges *) lfirst(left))->table->relid;
	Oid b = ((const TableChanges *) lfirst(right))->table->relid;

	return (a > b) - (a < b);
}

List *
changes_list(void)
{
	List *changed = NIL;
	ListCell *cell;

	foreach (cell, tracked)
	{
		TableChanges *changes = lfirst(cell);

		if (changes->created != InvalidSubTransactionId ||
		    changes->dropped != InvalidSubTransactionId || has_new_contents(changes))
			changed = lappend(changed, changes);
	}
	list_sort(changed, compare_relids);
	return changed;
}

void
changes_seal(void)
{
	sealed = true;
}

/* Goes from the newest table to the oldest, which may have made the directories above the rest. */
void
changes_roll_back(SubTransactionId aborted)
{
	for (int i = list_length(tracked) - 1; i >= 0; i--)
	{
		TableChanges *changes = list_nth(tracked, i);

		pop_epochs(changes, aborted);
		if (changes_rows(changes) != NULL)
			pending_roll_back(changes_rows(changes), aborted);
		if (changes->dropped >= aborted)
			changes->dropped = InvalidSubTransactionId;
		if (changes->created >= aborted)
		{
			changes->created = InvalidSubTransactionId;
			location_remove(changes->table, changes->made_directories);
		}
	}
}

static void
remove_dropped_tables(void)
{
	for (int i = list_length(tracked) - 1; i >= 0; i--)
	{
		TableChanges *changes = list_nth(tracked, i);

		if (changes->dropped == InvalidSubTransactionId)
			continue;
		pop_epochs(changes, TopSubTransactionId);
		location_remove(changes->table, changes->made_directories);
	}
}

void
changes_end(bool committed)
{
	if (committed)
		remove_dropped_tables();
	else
		changes_roll_back(TopSubTransactionId);

	if (context != NULL)
		MemoryContextDelete(context);
	context = NULL;
	by_relid = NULL;
	tracked = NIL;
	latest = NULL;
	sealed = false;
}
