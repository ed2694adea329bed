#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"

#include "pg/compat.h"
#include "pg/history/as_of.h"
#include "pg/history/as_of_plan.h"
#include "pg/native/catalog.h"

static get_relation_info_hook_type next_relation_info;
static set_rel_pathlist_hook_type next_pathlist;

static bool
has_mark(Node *node, void *context)
{
	return node != NULL && (as_of_is_mark(node) || expression_tree_walker(node, has_mark, context));
}

/* Conditions have yet to reach their scans, so every lake table beside a past one pays for this. */
static void
forget_not_null(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	if (next_relation_info != NULL)
		next_relation_info(root, relid, is_parent, rel);
	if (PLANNER_TRUSTS_NOT_NULL && catalog_is_native(relid) &&
	    has_mark((Node *) root->parse->jointree, NULL))
		compat_forget_not_null(rel);
}

/* A relation without paths is no longer proven empty, and our planner then gives it its scan. */
static void
undo_exclusion(PlannerInfo *root, RelOptInfo *rel, Index varno, RangeTblEntry *entry)
{
	if (next_pathlist != NULL)
		next_pathlist(root, rel, varno, entry);
	if (constraint_exclusion != CONSTRAINT_EXCLUSION_ON || entry->rtekind != RTE_RELATION ||
	    !IS_DUMMY_REL(rel) || !catalog_is_native(entry->relid) ||
	    as_of_find_mark(extract_actual_clauses(rel->baserestrictinfo, false)) == NULL)
		return;
	rel->pathlist = NIL;
	set_baserel_size_estimates(root, rel);
}

void
as_of_plan_init(void)
{
	next_relation_info = get_relation_info_hook;
	get_relation_info_hook = forget_not_null;
	next_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = undo_exclusion;
}
