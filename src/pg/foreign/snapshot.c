/*
 * Decides which version of a foreign table a query sees.
 *
 * Other engines commit at any time, so a statement that reads a table twice must not ask twice. A
 * pin holds the answer for as long as the statement runs or, above READ COMMITTED, the transaction.
 * Pins go by location, so two foreign tables over the same data agree as well.
 *
 * To ask is a request on an object store. So the planner's answer is pinned too, for the executor
 * that starts next.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"

typedef struct Pin
{
	dlist_node node;
	MemoryContextCallback callback;
	TableAddress address;
	Snapshot statement; /* Only compared. NULL stands for the whole transaction. */
	cl_snapshot *snapshot;
} Pin;

static dlist_head pins = DLIST_STATIC_INIT(pins);

/* The planner's pins have this as their statement, and are in their own context. */
static SnapshotData planning;
static MemoryContext planning_context;
static TimestampTz planning_statement_start;
static CommandId planning_command;

static ExecutorStart_hook_type previous_executor_start;

static const cl_snapshot *
find_pinned(TableAddress address, Snapshot statement)
{
	dlist_iter iterator;

	dlist_foreach (iterator, &pins)
	{
		const Pin *pin = dlist_container(Pin, node, iterator.cur);

		if (pin->statement == statement && same_data(pin->address, address))
			return pin->snapshot;
	}
	return NULL;
}

static void
release_pin(void *argument)
{
	Pin *pin = argument;

	dlist_delete(&pin->node);
	cl_snapshot_free(pin->snapshot);
}

static void
add_pin(MemoryContext context, TableAddress address, Snapshot statement,
        const cl_snapshot *snapshot)
{
	Pin *pin = MemoryContextAlloc(context, sizeof(Pin));

	pin->address = copy_address(context, address);
	pin->statement = statement;
	pin->callback = (MemoryContextCallback){.func = release_pin, .arg = pin};
	lake_check(cl_snapshot_copy(snapshot, &pin->snapshot));
	dlist_push_head(&pins, &pin->node);
	MemoryContextRegisterResetCallback(context, &pin->callback);
}

/* Takes a handle on `pinned`, which may be another role's, or asks the storage if that is NULL. */
static cl_snapshot *
open_handle(TableAddress address, const cl_snapshot *pinned)
{
	cl_snapshot **handle = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);

	if (pinned != NULL)
		lake_check(cl_snapshot_copy_to(pinned, address.key, handle));
	else
		lake_check(cl_snapshot_open(address.key, address.version, handle));
	return *handle;
}

static const cl_snapshot *
pinned_for_transaction(TableAddress address)
{
	const Target *target = target_find(address);

	if (target != NULL && target->pinned != InvalidSubTransactionId)
		return target->base;
	return find_pinned(address, NULL);
}

cl_snapshot *
open_snapshot(TableAddress address)
{
	const cl_snapshot *pinned = pinned_for_transaction(address);
	cl_snapshot *snapshot = open_handle(address, pinned);

	if (pinned == NULL && IsolationUsesXactSnapshot())
		add_pin(TopTransactionContext, address, NULL, snapshot);
	return snapshot;
}

/* As pinned_for_transaction(), or else what the planner saw of the table in this statement. */
static const cl_snapshot *
pinned_or_planned(TableAddress address)
{
	const cl_snapshot *pinned = pinned_for_transaction(address);

	if (planning_statement_start != GetCurrentStatementStartTimestamp() ||
	    planning_command != GetCurrentCommandId(false))
		MemoryContextReset(planning_context);
	planning_statement_start = GetCurrentStatementStartTimestamp();
	planning_command = GetCurrentCommandId(false);
	return pinned != NULL ? pinned : find_pinned(address, &planning);
}

cl_snapshot *
open_planning_snapshot(TableAddress address)
{
	const cl_snapshot *pinned;
	cl_snapshot *snapshot;

	if (IsolationUsesXactSnapshot())
		return open_snapshot(address);
	pinned = pinned_or_planned(address);
	snapshot = open_handle(address, pinned);
	if (pinned == NULL)
		add_pin(planning_context, address, &planning, snapshot);
	return snapshot;
}

/* The next query of a function must see what was committed meanwhile. */
static void
executor_start(QueryDesc *query, int flags)
{
	PG_TRY();
	{
		(previous_executor_start ? previous_executor_start : standard_ExecutorStart)(query, flags);
	}
	PG_FINALLY();
	{
		MemoryContextReset(planning_context);
	}
	PG_END_TRY();
}

void
snapshots_init(void)
{
	planning_context =
	    AllocSetContextCreate(TopMemoryContext, "carbonlake planning", ALLOCSET_SMALL_SIZES);
	previous_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = executor_start;
}

cl_snapshot *
open_statement_snapshot(TableAddress address)
{
	const cl_snapshot *pinned;
	Snapshot statement;
	cl_snapshot *snapshot;

	if (IsolationUsesXactSnapshot() || !ActiveSnapshotSet())
		return open_snapshot(address);

	/* A query keeps its MVCC snapshot at one address, through every FETCH of a cursor too. */
	statement = GetActiveSnapshot();
	pinned = find_pinned(address, statement);
	snapshot = open_handle(address, pinned != NULL ? pinned : pinned_or_planned(address));
	add_pin(CurrentMemoryContext, address, statement, snapshot);
	return snapshot;
}
