/* Plans the scan of a lake table's rows. */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "pg/planner/filter.h"
#include "pg/planner/paths.h"
#include "pg/planner/row_path.h"
#include "pg/planner/row_top.h"
#include "pg/planner/scan_cost.h"
#include "pg/pushdown/used_fields.h"
#include "pg/scan/row_node.h"

/* A heap's page of the same rows, for the rule that picks a number of parallel workers. */
#define ROWS_PER_HEAP_PAGE 50

/* What the paths of one table have in common. */
typedef struct RowPaths
{
	PlannerInfo *root;
	RelOptInfo *rel;
	TableLayout layout;
	List *notes; /* Their custom_private: one item, a list of strings, which grows in place. */
} RowPaths;

static List *
used_attnums(const Path *path, List *residual)
{
	const RelOptInfo *rel = path->parent;
	Bitmapset *attnums = NULL;
	List *result = NIL;

	pull_varattnos((Node *) list_make3(path->pathtarget->exprs, rel->reltarget->exprs, residual),
	               rel->relid, &attnums);
	for (int member = -1; (member = bms_next_member(attnums, member)) >= 0;)
		result = lappend_int(result, member + FirstLowInvalidHeapAttributeNumber);
	return result;
}

/* The executor's own error would name neither the column nor the table. */
static void
check_system_columns(Oid relid, const List *attnums)
{
	const ListCell *cell;

	foreach (cell, attnums)
	{
		const AttrNumber attnum = (AttrNumber) lfirst_int(cell);

		if (attnum <= MinTransactionIdAttributeNumber && attnum >= MaxCommandIdAttributeNumber)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("system column \"%s\" is not supported on lake table \"%s\"",
			               get_attname(relid, attnum, false), get_rel_name(relid)));
	}
}

static Plan *
plan_row_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
              List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	QueryBuilder *builder = builder_for_planning(root, rel);
	List *restrictions = NIL;
	SplitFilter filter;
	ListCell *cell;

	/* A gating node above the scan has the clauses without columns. */
	foreach (cell, clauses)
	{
		if (!lfirst_node(RestrictInfo, cell)->pseudoconstant)
			restrictions = lappend(restrictions, lfirst(cell));
	}
	filter = divide_filter(builder, restrictions);
	plan->custom_exprs = sample_add_to_filter(filter.pushed, planner_rt_fetch(rel->relid, root));
	plan->scan.plan.qual = filter.residual;
	plan->scan.plan.targetlist = tlist;
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->custom_private =
	    list_make5(used_attnums(&path->path, filter.residual), find_used_fields(root, rel),
	               filter.residual == NIL ? plan_row_top(root, rel, builder) : NIL,
	               list_concat_unique(filter.reasons, linitial(path->custom_private)),
	               list_make1_int(root->tuple_fraction <= 0 || root->query_pathkeys != NIL ||
	                              root->parse->hasAggs));
	plan->methods = &row_scan_methods;
	check_system_columns(planner_rt_fetch(rel->relid, root)->relid,
	                     list_nth(plan->custom_private, ROW_SCAN_ATTNUMS));
	return &plan->scan.plan;
}

static const CustomPathMethods row_path_methods = {.CustomName = "CarbonlakeScan",
                                                   .PlanCustomPath = plan_row_scan};

/* A guess at how often a nested loop will run a scan that takes values from these relations. */
static double
count_loops(const PlannerInfo *root, Relids outer)
{
	double loops = 0;

	for (int i = -1; (i = bms_next_member(outer, i)) >= 0;)
	{
		const RelOptInfo *rel = i < root->simple_rel_array_size ? root->simple_rel_array[i] : NULL;

		if (rel != NULL && (loops == 0 || rel->rows < loops))
			loops = rel->rows;
	}
	return Max(loops, 1);
}

static Path *
make_path(const RowPaths *paths, Relids outer, int num_workers)
{
	PlannerInfo *root = paths->root;
	RelOptInfo *rel = paths->rel;
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;
	ParamPathInfo *params = get_baserel_parampathinfo(root, rel, outer);
	List *restrictions =
	    list_concat_copy(rel->baserestrictinfo, params ? params->ppi_clauses : NIL);
	double rows = params != NULL ? params->ppi_rows : rel->rows;
	ScanCost cost =
	    scan_cost(root, rel, &paths->layout, restrictions, rows, count_loops(root, outer));
	double processes = num_workers;

	/* PostgreSQL's own guess at the time that a leader has left for scanning. */
	if (num_workers == 0 || parallel_leader_participation)
		processes += Max(1 - 0.3 * num_workers, 0);

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->param_info = params;
	path->parallel_aware = num_workers > 0;
	path->parallel_workers = num_workers;
	/* A worker would choose a foreign table's version for itself, unless the leader tells it. */
	path->parallel_safe = rel->consider_parallel && !is_sampled(root, rel) &&
	                      (num_workers > 0 || rel->fdwroutine == NULL);
	path->rows = clamp_row_est(rows / processes);
	path->startup_cost = cost.startup;
	/* Without workers, the core's threads share its part. */
	path->total_cost = cost.startup + cost.core + cost.backend / processes;
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_private = paths->notes;
	custom->methods = &row_path_methods;
	return path;
}

static bool
is_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class, EquivalenceMember *member,
          void *attnum)
{
	return scan_column_of((Node *) member->em_expr, rel) == *(AttrNumber *) attnum;
}

/* The join conditions that compare a column, which the table finds rows by, with other tables. */
static List *
find_probes(const RowPaths *paths)
{
	RelOptInfo *rel = paths->rel;
	List *probes = NIL;
	ListCell *cell;

	for (AttrNumber attnum = 1; attnum <= rel->max_attr && rel->has_eclass_joins; attnum++)
	{
		if (layout_finds(&paths->layout, attnum))
			probes = list_concat(
			    probes, generate_implied_equalities_for_column(paths->root, rel, is_column, &attnum,
			                                                   rel->lateral_referencers));
	}
	foreach (cell, rel->joininfo)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);

		if (join_clause_is_movable_to(info, rel) &&
		    layout_finds(&paths->layout,
		                 scan_searched_column(paths->root, rel, (Node *) info->clause)))
			probes = lappend(probes, info);
	}
	return probes;
}

/* Offers the table as the inner side of nested loops. */
static void
add_probe_paths(const RowPaths *paths)
{
	RelOptInfo *rel = paths->rel;
	List *probes = find_probes(paths);
	QueryBuilder *builder = probes != NIL ? builder_for_planning(paths->root, rel) : NULL;
	ListCell *cell;

	foreach (cell, probes)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);
		Relids outer =
		    bms_union(bms_difference(info->clause_relids, rel->relids), rel->lateral_relids);

		if (builder_condition(builder, (Node *) info->clause) != NULL)
			add_path(rel, make_path(paths, outer, 0));
	}
}

/* Such a scan returns few rows, though its estimate says otherwise, and workers would slow it. */
static bool
finds_top_rows(PlannerInfo *root, RelOptInfo *rel)
{
	QueryBuilder *builder = root->parse->limitCount ? builder_for_planning(root, rel) : NULL;

	return builder != NULL && plan_row_top(root, rel, builder) != NIL &&
	       divide_filter(builder, rel->baserestrictinfo).residual == NIL;
}

void
add_row_scan_path(PlannerInfo *root, RelOptInfo *rel)
{
	RowPaths paths = {root, rel, table_layout(planner_rt_fetch(rel->relid, root)->relid),
	                  list_make1(NIL)};

	/* A join of partitions would leave the sample's arguments pointing to the other's parent. */
	if (IS_OTHER_REL(rel) && rel->lateral_relids != NULL && is_sampled(root, rel))
		find_base_rel(root, bms_singleton_member(rel->top_parent_relids))
		    ->consider_partitionwise_join = false;

	add_path(rel, make_path(&paths, rel->lateral_relids, 0));
	add_probe_paths(&paths);

	/* Each worker would draw a sample of its own. */
	if (rel->consider_parallel && rel->lateral_relids == NULL && !is_sampled(root, rel))
	{
		int num_workers = compute_parallel_worker(rel, rel->tuples / ROWS_PER_HEAP_PAGE, -1,
		                                          max_parallel_workers_per_gather);

		if (num_workers > 0 && !finds_top_rows(root, rel))
			add_partial_path(rel, make_path(&paths, NULL, num_workers));
	}
}

static CustomPath *
find_row_path(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
	{
		Path *path = lfirst(cell);

		while (IsA(path, ProjectionPath) || IsA(path, GatherPath))
			path = IsA(path, GatherPath) ? ((GatherPath *) path)->subpath
			                             : ((ProjectionPath *) path)->subpath;
		if (IsA(path, CustomPath) && ((CustomPath *) path)->methods == &row_path_methods)
			return (CustomPath *) path;
	}
	return NULL;
}

bool
has_row_scan_path(const RelOptInfo *rel)
{
	return find_row_path(rel) != NULL;
}

void
row_scan_note(const RelOptInfo *rel, const char *note)
{
	CustomPath *path = find_row_path(rel);

	if (path != NULL)
		linitial(path->custom_private) =
		    list_append_unique(linitial(path->custom_private), makeString(pstrdup(note)));
}
