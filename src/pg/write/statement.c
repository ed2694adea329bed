#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"
#include "tcop/pquery.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "pg/write/bulk_delete.h"
#include "pg/write/fetch.h"
#include "pg/write/fetch_order.h"
#include "pg/write/statement.h"
#include "pg/write/transaction.h"

enum
{
	MATCHES_ERROR,
	MATCHES_FIRST
};

/* Lives in the executor's memory, and leaves the list with it. */
typedef struct Statement
{
	dlist_node link;
	CommandId command;
	uint32 operations; /* A bit for each CmdType. */
	MemoryContextCallback on_end;
} Statement;

static int multiple_matches = MATCHES_ERROR;
static dlist_head running = DLIST_STATIC_INIT(running);
static int num_cursors;

static ExecutorStart_hook_type next_executor_start;
static ExecutorFinish_hook_type next_executor_finish;

bool
statement_is(CommandId command, CmdType operation)
{
	dlist_iter iterator;

	dlist_foreach (iterator, &running)
	{
		const Statement *statement = dlist_container(Statement, link, iterator.cur);

		if (statement->command == command && (statement->operations & (1U << operation)))
			return true;
	}
	return false;
}

/* MERGE raises its own error. */
void
statement_check_second_match(Relation relation, CommandId command)
{
	if (multiple_matches == MATCHES_ERROR && statement_is(command, CMD_UPDATE))
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		        errmsg("UPDATE matched a row of lake table \"%s\" more than once",
		               RelationGetRelationName(relation)),
		        errhint("Make the join match each row once, or set carbonlake.multiple_matches to "
		                "\"first\" to use any one of the matches."));
}

static bool
changes_rows(const QueryDesc *query)
{
	return query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE;
}

static void
forget_statement(void *statement)
{
	dlist_delete(&((Statement *) statement)->link);
}

static void
remember_statement(const QueryDesc *query)
{
	const EState *estate = query->estate;
	Statement *statement = MemoryContextAlloc(estate->es_query_cxt, sizeof(Statement));
	ListCell *cell;

	*statement = (Statement){.command = estate->es_output_cid,
	                         .operations = 1U << query->operation,
	                         .on_end = {.func = forget_statement, .arg = statement}};
	foreach (cell, estate->es_auxmodifytables)
		statement->operations |= 1U << lfirst_node(ModifyTableState, cell)->operation;
	dlist_push_head(&running, &statement->link);
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &statement->on_end);
}

bool
statement_has_open_cursor(void)
{
	return num_cursors > 0;
}

static void
forget_cursor(void *unused)
{
	num_cursors--;
}

/* A portal that is being started has this status. */
static void
remember_if_cursor(const QueryDesc *query)
{
	MemoryContext context = query->estate->es_query_cxt;
	MemoryContextCallback *on_end;

	if (ActivePortal == NULL || ActivePortal->status != PORTAL_DEFINED ||
	    ActivePortal->name[0] == '\0')
		return;
	on_end = MemoryContextAllocZero(context, sizeof(MemoryContextCallback));
	on_end->func = forget_cursor;
	MemoryContextRegisterResetCallback(context, on_end);
	num_cursors++;
}

static void
executor_start(QueryDesc *query, int flags)
{
	/*
	 * Workers cannot see pending changes, and any function that they call might read the table. The
	 * plan may be cached, so the flag is cleared in a copy.
	 */
	if (query->plannedstmt->parallelModeNeeded && transaction_hides_rows())
	{
		PlannedStmt *serial = palloc(sizeof(PlannedStmt));

		*serial = *query->plannedstmt;
		serial->parallelModeNeeded = false;
		query->plannedstmt = serial;
	}
	next_executor_start(query, flags);
	remember_if_cursor(query);
	if (!changes_rows(query) || (flags & EXEC_FLAG_EXPLAIN_ONLY))
		return;
	remember_statement(query);
	bulk_delete_install(query);
	fetch_order_install(query);
}

static void
executor_finish(QueryDesc *query)
{
	next_executor_finish(query);
	if (!changes_rows(query))
		return;

	/* A statement around this one may have more rows to fetch. */
	if (!dlist_is_empty(&running) && !dlist_has_next(&running, dlist_head_node(&running)))
		fetch_end();

	/* statement_timeout does not cover the commit, so a large statement sorts its rows now. */
	transaction_end_loads(query->estate->es_output_cid);
}

void
statement_init(void)
{
	static const struct config_enum_entry choices[] = {
	    {"error", MATCHES_ERROR, false}, {"first", MATCHES_FIRST, false}, {NULL, 0, false}};

	DefineCustomEnumVariable("carbonlake.multiple_matches",
	                         "What an UPDATE does when its join matches a lake table's row twice.",
	                         "It fails, or uses the first match that it finds, as on a heap table.",
	                         &multiple_matches, MATCHES_ERROR, choices, PGC_USERSET, 0, NULL, NULL,
	                         NULL);
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
	next_executor_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = executor_finish;
}
