/* Installs the hooks of native tables, and holds those that watch queries. */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/plancat.h"

#include "pg/native/changes.h"
#include "pg/native/commit.h"
#include "pg/native/ddl.h"
#include "pg/native/queue.h"
#include "pg/stream/stream.h"
#include "pg/write/bulk_delete.h"
#include "pg/write/transaction.h"

static get_relation_info_hook_type next_relation_info;
static ExecutorStart_hook_type next_executor_start;

/* A parent's own rows are planned as one of its children, unless they are pruned. */
static void
relation_info(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	if (next_relation_info != NULL)
		next_relation_info(root, relid, is_parent, rel);
	if (is_parent || !catalog_is_native(relid))
		return;
	queue_join(root, rel, relid);
}

static void
executor_start(QueryDesc *query, int flags)
{
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		queue_renew_snapshot(query);
	next_executor_start(query, flags);
}

static TableWrites *
open_for_bulk_delete(Relation relation, Snapshot snapshot)
{
	if (!native_is_table(relation) || !queue_claim_table(relation, snapshot))
		return NULL;
	return changes_open_for_delete(relation);
}

void
native_init(void)
{
	next_relation_info = get_relation_info_hook;
	get_relation_info_hook = relation_info;
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
	transaction_init();
	bulk_delete_add_kind(open_for_bulk_delete);
	ddl_init();
	commit_init();
	stream_init();
}
