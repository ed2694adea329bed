#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/relation.h"
#include "pg/write/fetch.h"
#include "pg/write/fetch_order.h"

/* A smaller table is about one blocklet, whose pages stay at hand in any order. */
#define MIN_TABLE_ROWS 100000

#define MAX_AHEAD_BYTES (4 << 20)

/* The rows that have been taken from a sort, ahead of their use. In the executor's memory. */
typedef struct Lookahead
{
	dlist_node link;
	MemoryContextCallback on_end;
	PlanState *sort;
	ExecProcNodeMtd next_sorted;
	Oid relid;
	AttrNumber tid_column;
	TupleTableSlot *slot;
	bool exhausted;

	MemoryContext context; /* Holds the rows. */
	MinimalTuple rows[MAX_EXPECTED_ROWS];
	int64 row_ids[MAX_EXPECTED_ROWS]; /* Negative for rows that are in no committed file. */
	int num_rows;
	int next;
	int announced_until;
} Lookahead;

static create_upper_paths_hook_type next_upper_paths;
static dlist_head lookaheads = DLIST_STATIC_INIT(lookaheads);

static bool
fetches_joined_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;

	if (query->resultRelation == 0 || bms_membership(root->all_baserels) != BMS_MULTIPLE)
		return false;
	return query->commandType == CMD_UPDATE || query->commandType == CMD_MERGE ||
	       (query->commandType == CMD_DELETE && query->returningList != NIL);
}

static bool
is_lake_table(Relation relation)
{
	return native_is_table(relation) || foreign_is_table(relation);
}

static bool
target_is_large_lake_table(PlannerInfo *root)
{
	const RangeTblEntry *entry = planner_rt_fetch(root->parse->resultRelation, root);
	const RelOptInfo *rel = root->simple_rel_array[root->parse->resultRelation];
	Relation relation;
	bool is_lake;

	if (entry->inh || rel == NULL || rel->tuples < MIN_TABLE_ROWS)
		return false;
	relation = table_open(entry->relid, NoLock);
	is_lake = is_lake_table(relation);
	table_close(relation, NoLock);
	return is_lake;
}

/* NIL if the plan does not carry the target's TID. */
static List *
tid_order(PlannerInfo *root)
{
	ListCell *cell;

	foreach (cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);
		SortGroupClause *clause;

		if (!entry->resjunk || entry->resname == NULL || strcmp(entry->resname, "ctid") != 0)
			continue;
		entry = flatCopyTargetEntry(entry);
		entry->ressortgroupref = 1;
		clause = makeNode(SortGroupClause);
		clause->tleSortGroupRef = entry->ressortgroupref;
		clause->eqop = TIDEqualOperator;
		clause->sortop = TIDLessOperator;
		return make_pathkeys_for_sortclauses(root, list_make1(clause), list_make1(entry));
	}
	return NIL;
}

static void
sort_by_tid(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
            void *extra)
{
	List *order;
	ListCell *cell;

	if (next_upper_paths != NULL)
		next_upper_paths(root, stage, input, output, extra);

	/* A volatile function in SET may look at the rows that have been updated so far. */
	if (stage != UPPERREL_FINAL || !fetches_joined_rows(root) ||
	    !target_is_large_lake_table(root) ||
	    contain_volatile_functions((Node *) root->processed_tlist))
		return;
	order = tid_order(root);
	foreach (cell, output->pathlist)
	{
		ModifyTablePath *modify = lfirst(cell);
		Path *rows;

		if (order == NIL || !IsA(modify, ModifyTablePath))
			continue;
		rows = modify->subpath;
		modify->subpath = &create_sort_path(root, rows->parent, rows, order, -1)->path;
		modify->path.startup_cost = modify->subpath->startup_cost;
		modify->path.total_cost = modify->subpath->total_cost;
	}
}

void
fetch_order_init(void)
{
	next_upper_paths = create_upper_paths_hook;
	create_upper_paths_hook = sort_by_tid;
}

static int64
row_id_of(const Lookahead *ahead, TupleTableSlot *slot)
{
	bool is_null;
	Datum tid = slot_getattr(slot, ahead->tid_column, &is_null);
	CommittedRow row;

	if (is_null || !tid_to_row(ahead->relid, (ItemPointer) DatumGetPointer(tid), &row))
		return -1;
	return row.row_id;
}

static void
read_ahead(Lookahead *ahead)
{
	ExecClearTuple(ahead->slot);
	MemoryContextReset(ahead->context);
	ahead->num_rows = ahead->next = ahead->announced_until = 0;
	for (size_t size_bytes = 0;
	     ahead->num_rows < MAX_EXPECTED_ROWS && size_bytes < MAX_AHEAD_BYTES;)
	{
		TupleTableSlot *slot = ahead->exhausted ? NULL : ahead->next_sorted(ahead->sort);
		MemoryContext previous;

		ahead->exhausted = TupIsNull(slot);
		if (ahead->exhausted)
			break;
		ahead->row_ids[ahead->num_rows] = row_id_of(ahead, slot);
		previous = MemoryContextSwitchTo(ahead->context);
		ahead->rows[ahead->num_rows] = ExecCopySlotMinimalTuple(slot);
		MemoryContextSwitchTo(previous);
		size_bytes += ahead->rows[ahead->num_rows++]->t_len;
	}
}

/* TIDs number files in the order in which they were seen, so ids ascend only in stretches. */
static void
announce(Lookahead *ahead)
{
	const int64 *ids = ahead->row_ids;
	int end = ahead->next + 1;

	if (ids[ahead->next] >= 0)
	{
		while (end < ahead->num_rows && ids[end] > ids[end - 1])
			end++;
		fetch_expect(&ids[ahead->next], end - ahead->next);
	}
	ahead->announced_until = end;
}

static TupleTableSlot *
next_row(PlanState *sort)
{
	Lookahead *ahead = NULL;
	dlist_iter iterator;

	dlist_foreach (iterator, &lookaheads)
	{
		ahead = dlist_container(Lookahead, link, iterator.cur);
		if (ahead->sort == sort)
			break;
	}
	if (ahead == NULL)
		elog(ERROR, "a sort of lake rows has outlived its statement");
	if (ahead->next == ahead->num_rows)
		read_ahead(ahead);
	if (ahead->num_rows == 0)
		return NULL;
	if (ahead->next == ahead->announced_until)
		announce(ahead);
	return ExecStoreMinimalTuple(ahead->rows[ahead->next++], ahead->slot, false);
}

static void
forget_lookahead(void *ahead)
{
	dlist_delete(&((Lookahead *) ahead)->link);
}

/* The sort has read all its input before its first row, so taking rows early changes nothing. */
void
fetch_order_install(QueryDesc *query)
{
	const ModifyTableState *modify = (ModifyTableState *) query->planstate;
	MemoryContext context = query->estate->es_query_cxt;
	MemoryContext previous;
	PlanState *sort;
	Lookahead *ahead;

	if (!IsA(modify, ModifyTableState) || modify->mt_nrels != 1 ||
	    !IsA(outerPlanState(modify), SortState) || modify->operation == CMD_INSERT ||
	    ExecGetResultSlotOps(outerPlanState(modify), NULL) != &TTSOpsMinimalTuple ||
	    !is_lake_table(modify->resultRelInfo->ri_RelationDesc))
		return;
	sort = outerPlanState(modify);
	if (ExecFindJunkAttributeInTlist(sort->plan->targetlist, "ctid") == InvalidAttrNumber)
		return;

	previous = MemoryContextSwitchTo(context);
	ahead = palloc0(sizeof(Lookahead));
	ahead->on_end = (MemoryContextCallback){.func = forget_lookahead, .arg = ahead};
	ahead->sort = sort;
	ahead->next_sorted = sort->ExecProcNodeReal;
	ahead->relid = RelationGetRelid(modify->resultRelInfo->ri_RelationDesc);
	ahead->tid_column = ExecFindJunkAttributeInTlist(sort->plan->targetlist, "ctid");
	ahead->slot =
	    ExecInitExtraTupleSlot(query->estate, ExecGetResultType(sort), &TTSOpsMinimalTuple);
	ahead->context = AllocSetContextCreate(context, "carbonlake lookahead", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(previous);
	dlist_push_head(&lookaheads, &ahead->link);
	MemoryContextRegisterResetCallback(context, &ahead->on_end);
	ExecSetExecProcNode(sort, next_row);
}
