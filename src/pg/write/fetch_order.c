#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"

#include "pg/relation.h"
#include "pg/write/fetch_order.h"

/* A smaller table is about one blocklet, whose pages stay at hand in any order. */
#define MIN_TABLE_ROWS 100000

static create_upper_paths_hook_type next_upper_paths;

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
target_is_large_lake_table(PlannerInfo *root)
{
	const RangeTblEntry *entry = planner_rt_fetch(root->parse->resultRelation, root);
	const RelOptInfo *rel = root->simple_rel_array[root->parse->resultRelation];
	Relation relation;
	bool is_lake;

	if (entry->inh || rel == NULL || rel->tuples < MIN_TABLE_ROWS)
		return false;
	relation = table_open(entry->relid, NoLock);
	is_lake = native_is_table(relation) || foreign_is_table(relation);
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
