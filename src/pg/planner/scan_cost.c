#include "postgres.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "pg/history/as_of.h"
#include "pg/lake.h"
#include "pg/native/options.h"
#include "pg/planner/scan_cost.h"
#include "pg/pushdown/builder.h"

/*
 * The costs below are multiples of cpu_operator_cost, which stands for about 20 nanoseconds.
 * Describing a query to the core and starting it:
 */
#define START_COST 2000.0

/* Searching one file's index, and the rows that a file is taken to have. */
#define INDEX_SEARCH_COST 500.0
#define FILE_ROWS 3e6

/* Fetching and decompressing one page, which the cache often spares. */
#define PAGE_COST 500.0
#define PAGE_ROWS 4096.0

/* Finding one value in a page that is in memory. */
#define SEEK_COST 100.0

/* What the core spends on an operator, as a share of what PostgreSQL does. */
#define CORE_COST_FACTOR 0.05

static List *
table_options(Oid relid)
{
	if (get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE)
		return GetForeignTable(relid)->options;
	return options_stored(relid);
}

/* A name that is no column's gives InvalidAttrNumber, which matches nothing. */
static List *
named_attnums(Oid relid, DefElem *option)
{
	List *attnums = NIL;
	List *names;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(defGetString(option)), ',', &names))
		return NIL;
	foreach (cell, names)
		attnums = lappend_int(attnums, get_attnum(relid, lfirst(cell)));
	return attnums;
}

TableLayout
table_layout(Oid relid)
{
	TableLayout layout = {0};
	ListCell *cell;

	foreach (cell, lake_enable_pushdown ? table_options(relid) : NIL)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "sort_columns") == 0)
			layout.sorted = named_attnums(relid, option);
		else if (lake_enable_indexes && strcmp(option->defname, "index_columns") == 0)
			layout.indexed = named_attnums(relid, option);
		else if (lake_enable_indexes && strcmp(option->defname, "column_groups") == 0)
			layout.has_row_copy = strcmp(defGetString(option), "*") == 0;
	}
	return layout;
}

bool
layout_finds(const TableLayout *layout, AttrNumber attnum)
{
	return attnum > 0 && (list_member_int(layout->indexed, attnum) ||
	                      (layout->sorted != NIL && linitial_int(layout->sorted) == attnum));
}

bool
is_sampled(const PlannerInfo *root, const RelOptInfo *rel)
{
	return planner_rt_fetch(rel->relid, root)->tablesample != NULL;
}

AttrNumber
scan_column_of(Node *node, const RelOptInfo *rel)
{
	if (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	if (IsA(node, Var) && (Index) ((Var *) node)->varno == rel->relid)
		return ((Var *) node)->varattno;
	return InvalidAttrNumber;
}

AttrNumber
scan_searched_column(PlannerInfo *root, const RelOptInfo *rel, Node *clause)
{
	const char *name = "";
	List *args = NIL;

	if (IsA(clause, OpExpr))
	{
		name = builtin_operator_name(((OpExpr *) clause)->opno);
		args = ((OpExpr *) clause)->args;
	}
	else if (IsA(clause, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) clause)->useOr)
	{
		name = builtin_operator_name(((ScalarArrayOpExpr *) clause)->opno);
		args = ((ScalarArrayOpExpr *) clause)->args;
	}
	if (list_length(args) != 2 || name[0] == '\0' || name[strspn(name, "<=>")] != '\0' ||
	    strcmp(name, "<>") == 0)
		return InvalidAttrNumber;
	for (int side = 0; side < 2; side++)
	{
		AttrNumber attnum = scan_column_of(list_nth(args, side), rel);

		if (attnum > 0 &&
		    !bms_is_member((int) rel->relid, pull_varnos(root, list_nth(args, 1 - side))))
			return attnum;
	}
	return InvalidAttrNumber;
}

/* The share of the rows that the conditions on some columns leave. */
static double
share_left_by(PlannerInfo *root, RelOptInfo *rel, List *restrictions, List *attnums)
{
	List *usable = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Node *clause = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		AttrNumber attnum = scan_searched_column(root, rel, clause);

		if (attnum > 0 && list_member_int(attnums, attnum))
			usable = lappend(usable, lfirst(cell));
	}
	return clauselist_selectivity(root, usable, (int) rel->relid, JOIN_INNER, NULL);
}

/* The share of the pages that the sort order leaves: that of the key's searched prefix. */
static double
share_left_by_order(PlannerInfo *root, RelOptInfo *rel, List *restrictions, List *sorted)
{
	double share = 1;
	ListCell *cell;

	foreach (cell, sorted)
	{
		double left = share_left_by(root, rel, restrictions, list_make1_int(lfirst_int(cell)));

		if (left == 1)
			break;
		share *= left;
	}
	return share;
}

/* The pages that hold `rows` scattered rows, of `pages` in all. */
static double
pages_holding(double rows, double pages)
{
	return pages * (1 - exp(-rows / pages));
}

/* The RestrictInfos that the core will run. To save time, plain comparisons are taken on trust. */
static List *
likely_pushed(PlannerInfo *root, RelOptInfo *rel, List *restrictions)
{
	QueryBuilder *builder = NULL;
	List *pushed = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Node *clause = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		bool plain = as_of_is_mark(clause) || (lake_enable_pushdown && !contain_subplans(clause) &&
		                                       scan_searched_column(root, rel, clause) > 0);

		if (!plain && lake_enable_pushdown && builder == NULL)
			builder = builder_for_planning(root, rel);
		if (plain || (builder != NULL && builder_condition(builder, clause) != NULL))
			pushed = lappend(pushed, lfirst(cell));
	}
	return pushed;
}

ScanCost
scan_cost(PlannerInfo *root, RelOptInfo *rel, const TableLayout *layout, List *restrictions,
          double rows, double num_loops)
{
	double by_order = share_left_by_order(root, rel, restrictions, layout->sorted);
	double by_index = share_left_by(root, rel, restrictions, layout->indexed);
	double all_pages = Max(rel->tuples / PAGE_ROWS, 1);
	double tested_rows = rel->tuples * Min(by_order, by_index);
	double pages = Min(pages_holding(tested_rows, all_pages), ceil(all_pages * by_order));
	double columns = Max(list_length(rel->reltarget->exprs), 1);
	double reads = pages * columns;
	double fetches = pages_holding(pages * num_loops, all_pages) / num_loops * columns;
	double searches = by_index < by_order ? ceil(rel->tuples / FILE_ROWS) : 0;
	List *pushed = likely_pushed(root, rel, restrictions);
	double returned_rows = rows;
	QualCost filter;
	QualCost residual;
	ScanCost cost;

	if (layout->has_row_copy)
		fetches = Min(fetches, tested_rows);
	cost_qual_eval(&filter, pushed, root);
	cost_qual_eval(&residual, list_difference_ptr(restrictions, pushed), root);
	if (list_length(pushed) < list_length(restrictions))
		returned_rows =
		    rel->tuples * clauselist_selectivity(root, pushed, (int) rel->relid, JOIN_INNER, NULL);
	cost.startup = cpu_operator_cost * (START_COST + searches * INDEX_SEARCH_COST) +
	               filter.startup + residual.startup + rel->reltarget->cost.startup;
	cost.core = cpu_operator_cost * (fetches * PAGE_COST + reads * SEEK_COST) +
	            tested_rows * CORE_COST_FACTOR * (cpu_operator_cost + filter.per_tuple);
	cost.backend = returned_rows * (cpu_tuple_cost + residual.per_tuple) +
	               rows * rel->reltarget->cost.per_tuple;
	return cost;
}
