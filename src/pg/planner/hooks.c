/* Where the planner calls us. */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "pg/lake.h"
#include "pg/planner/paths.h"
#include "pg/scan/pipeline_node.h"
#include "pg/scan/row_node.h"

static set_rel_pathlist_hook_type previous_pathlist_hook;
static set_join_pathlist_hook_type previous_join_hook;
static create_upper_paths_hook_type previous_upper_paths_hook;

static bool
is_native_scan(RelOptInfo *rel, const RangeTblEntry *entry)
{
	Relation relation;
	bool native;

	if (entry->rtekind != RTE_RELATION || entry->inh || IS_DUMMY_REL(rel))
		return false;
	relation = table_open(entry->relid, NoLock);
	native = native_is_table(relation);
	table_close(relation, NoLock);
	return native;
}

/* WHERE CURRENT OF, which only a TID scan can run. */
static bool
names_cursor_row(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, CurrentOfExpr))
			return true;
	}
	return false;
}

static void
replace_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index varno, RangeTblEntry *entry)
{
	if (previous_pathlist_hook != NULL)
		previous_pathlist_hook(root, rel, varno, entry);
	if (!is_native_scan(rel, entry))
		return;

	rel->partial_pathlist = NIL;
	rel->pathlist = NIL;
	if (names_cursor_row(rel))
		create_tidscan_paths(root, rel);
	else
		add_row_scan_path(root, rel);
}

static void
offer_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
                 JoinType type, JoinPathExtraData *extra)
{
	if (previous_join_hook != NULL)
		previous_join_hook(root, rel, outer, inner, type, extra);
	if (lake_enable_pushdown)
		add_join_paths(root, rel, outer, inner, type, extra);
}

static void
offer_aggregate_path(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                     RelOptInfo *output, void *extra)
{
	if (previous_upper_paths_hook != NULL)
		previous_upper_paths_hook(root, stage, input, output, extra);
	if (!lake_enable_pushdown)
		return;
	if (stage == UPPERREL_GROUP_AGG)
		add_aggregate_path(root, stage, input, output,
		                   (List *) ((GroupPathExtraData *) extra)->havingQual);
	else if (stage == UPPERREL_DISTINCT)
		add_aggregate_path(root, stage, input, output, NIL);
}

void
planner_foreign_size(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	Relation relation = table_open(relid, NoLock);
	LakeSize size = foreign_size(relation);

	table_close(relation, NoLock);
	rel->tuples = size.rows;
	rel->pages = (BlockNumber) Min(size.size_bytes / BLCKSZ + 1, MaxBlockNumber);
	set_baserel_size_estimates(root, rel);
}

void
planner_foreign_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	add_row_scan_path(root, rel);
}

void
planner_init(void)
{
	RegisterCustomScanMethods(&row_scan_methods);
	RegisterCustomScanMethods(&aggregate_scan_methods);
	RegisterCustomScanMethods(&join_scan_methods);
	RegisterCustomScanMethods(&build_scan_methods);
	RegisterCustomScanMethods(&part_scan_methods);
	previous_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_scan_paths;
	previous_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = offer_join_paths;
	previous_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = offer_aggregate_path;
}
