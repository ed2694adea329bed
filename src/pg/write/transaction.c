#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg/subtransaction.h"
#include "pg/write/epoch.h"
#include "pg/write/fetch.h"
#include "pg/write/fetch_order.h"
#include "pg/write/statement.h"
#include "pg/write/transaction.h"

static List *kinds; /* Of CommitSteps, in TopMemoryContext. */

static MemoryContext context;
static List *tables; /* Of TableWrites. */
static bool sealed;
static bool altered;
static bool created;

MemoryContext
writes_context(void)
{
	if (context == NULL)
		context = AllocSetContextCreate(TopTransactionContext, "carbonlake writes",
		                                ALLOCSET_DEFAULT_SIZES);
	return context;
}

TableWrites *
writes_create(const cl_schema *schema, const cl_write_options *options)
{
	MemoryContext previous;
	TableWrites *writes;

	transaction_check_open();
	previous = MemoryContextSwitchTo(writes_context());
	writes = palloc(sizeof(TableWrites));
	*writes = (TableWrites){.schema = schema, .options = *options};
	tables = lappend(tables, writes);
	MemoryContextSwitchTo(previous);
	return writes;
}

void
transaction_check_open(void)
{
	if (unlikely(sealed))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
		        errmsg("cannot change a lake table while its transaction commits"));
}

void
transaction_note_altered(void)
{
	altered = true;
}

bool
transaction_has_altered(void)
{
	return altered;
}

void
transaction_note_created(void)
{
	created = true;
}

bool
transaction_hides_rows(void)
{
	ListCell *cell;

	if (altered || created)
		return true;
	foreach (cell, tables)
	{
		if (!writes_are_empty(lfirst(cell)))
			return true;
	}
	return false;
}

void
transaction_end_loads(CommandId first_command)
{
	ListCell *cell;

	foreach (cell, tables)
		writes_end_load(lfirst(cell), first_command);
}

static const CommitSteps *
steps_at(const ListCell *cell)
{
	return lfirst(cell);
}

static void
commit(void)
{
	ListCell *cell;

	fetch_end();
	foreach (cell, kinds)
	{
		if (steps_at(cell)->prepare != NULL)
			steps_at(cell)->prepare();
	}
	sealed = true;
	foreach (cell, kinds)
		steps_at(cell)->commit();
}

bool
transaction_attempt(bool (*work)(void *argument), void *argument, const char **error)
{
	ErrorData *failure;
	bool done;

	sealed = false;
	done = subtransaction_try(work, argument, &failure);
	sealed = true;
	if (failure != NULL)
		*error = failure->message;
	return done;
}

/* It would keep the commit locks, and nothing would publish it. */
static void
refuse_prepare(void)
{
	ListCell *cell;

	foreach (cell, kinds)
	{
		if (steps_at(cell)->has_changes != NULL && steps_at(cell)->has_changes())
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("cannot PREPARE a transaction that has changed a lake table"));
	}
}

static void
roll_back_tables(SubTransactionId aborted)
{
	ListCell *cell;

	foreach (cell, tables)
		writes_roll_back(lfirst(cell), aborted);
}

/* Unused files go first, so that the folders that they were in can follow. */
static void
end_transaction(bool committed)
{
	ListCell *cell;

	foreach (cell, kinds)
	{
		if (committed && steps_at(cell)->committed != NULL)
			steps_at(cell)->committed();
	}
	fetch_end();
	tid_end_transaction();
	roll_back_tables(TopSubTransactionId);
	foreach (cell, kinds)
		steps_at(cell)->end(committed);

	if (context != NULL)
		MemoryContextDelete(context);
	context = NULL;
	tables = NIL;
	sealed = false;
	altered = false;
	created = false;
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			commit();
			break;
		case XACT_EVENT_PRE_PREPARE:
			refuse_prepare();
			break;
		case XACT_EVENT_COMMIT:
			end_transaction(true);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PREPARE:
		case XACT_EVENT_PARALLEL_COMMIT:
		case XACT_EVENT_PARALLEL_ABORT:
			end_transaction(false);
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
	}
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                        SubTransactionId parent, void *argument)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	roll_back_tables(subtransaction);
	foreach (cell, kinds)
		steps_at(cell)->roll_back(subtransaction);
}

void
transaction_add_steps(const CommitSteps *steps)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	kinds = lappend(kinds, (void *) steps);
	MemoryContextSwitchTo(previous);
}

void
transaction_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
	statement_init();
	fetch_order_init();
}
