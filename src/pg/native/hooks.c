/* Installs the hooks of native tables, and holds those that watch queries. */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/plancat.h"

#include "pg/native/changes.h"
#include "pg/native/commit.h"
#include "pg/native/ddl.h"
#include "pg/native/guard.h"
#include "pg/relation.h"

static get_relation_info_hook_type next_relation_info;
static ExecutorStart_hook_type next_executor_start;
static ExecutorFinish_hook_type next_executor_finish;

/* A parent's own rows are planned as one of its children, unless they are pruned. */
static void
relation_info(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	if (next_relation_info != NULL)
		next_relation_info(root, relid, is_parent, rel);
	if (!is_parent && catalog_is_native(relid))
		guard_check_query(root, rel->relid, relid);
}

/*
 * Workers cannot see pending changes, and any function that they call might read the table. The
 * plan may be cached, so the flag is cleared in a copy.
 */
static void
executor_start(QueryDesc *query, int flags)
{
	if (query->plannedstmt->parallelModeNeeded && changes_hide_rows())
	{
		PlannedStmt *serial = palloc(sizeof(PlannedStmt));

		*serial = *query->plannedstmt;
		serial->parallelModeNeeded = false;
		query->plannedstmt = serial;
	}
	next_executor_start(query, flags);
}

/* statement_timeout does not cover the commit, so a large INSERT sorts its rows now. */
static void
executor_finish(QueryDesc *query)
{
	next_executor_finish(query);
	if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
		changes_end_loads(query->estate->es_output_cid);
}

void
native_init(void)
{
	next_relation_info = get_relation_info_hook;
	get_relation_info_hook = relation_info;
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
	next_executor_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = executor_finish;
	ddl_init();
	commit_init();
}
