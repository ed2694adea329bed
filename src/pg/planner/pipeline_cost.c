#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "pg/planner/pipeline_cost.h"

/*
 * These are multiples of cpu_operator_cost, for each row. Looking up a key while the table fits the
 * processor's cache, and adding a key, or a column, to the table:
 */
#define PROBE_COST 0.08
#define BUILD_KEY_COST 0.4
#define BUILD_COLUMN_COST 0.3
#define CACHED_ROWS 32768.0

/* Passing a match on, and one key or aggregate. */
#define MATCH_COST 0.15
#define AGGREGATE_COST 0.1

/* What the core spends on an operator, as a share of what PostgreSQL does. */
#define CONDITION_SHARE 0.1

/* A pipeline starts sooner than a row scan, which prepares to make tuples. */
#define STARTUP_SHARE 0.75

/* Describing a query again, and finding its rows in the indexes. */
#define RESTART_COST 8000.0
#define PRUNE_COST 20.0 /* For each page. */

/* One run of a subquery whose groups are kept, with its share of making them. */
#define LOOKUP_COST 200.0

/* What is left of the cost of a build side that a correlated subquery keeps from run to run. */
#define KEPT_SHARE 0.1

/* Going to a page for a key. */
#define VISIT_COST 100.0
#define ROWS_PER_PAGE 4096.0

/* Listing keys, and so searching for them, has to cost much less than scanning. */
#define ROWS_PER_LISTED_KEY 256
#define MIN_LISTED_KEYS 2048
#define MAX_LISTED_KEYS 262144

/* Beyond one in so many of a column's values, testing its rows is quicker than its index. */
#define VALUES_PER_SEARCHED_KEY 64
#define MIN_SEARCHED_KEYS 128

/* What an index that is not the sort order is worth searching for. */
static double
max_searched_keys(PlannerInfo *root, const Pipeline *pipeline, Node *key)
{
	const TableLayout *layout = &pipeline->layout;
	AttrNumber attnum = scan_column_of(key, pipeline->table);
	VariableStatData statistics;
	bool unknown;
	double values;

	if (!list_member_int(layout->indexed, attnum) ||
	    (layout->sorted != NIL && linitial_int(layout->sorted) == attnum))
		return MAX_LISTED_KEYS;
	examine_variable(root, key, 0, &statistics);
	values = get_variable_numdistinct(&statistics, &unknown);
	ReleaseVariableStats(statistics);
	return unknown ? MAX_LISTED_KEYS : Max(values / VALUES_PER_SEARCHED_KEY, MIN_SEARCHED_KEYS);
}

int
max_listed_keys(PlannerInfo *root, const Pipeline *pipeline, const PipelineJoin *join)
{
	double most = 0;
	ListCell *cell;

	foreach (cell, join->probe_keys)
	{
		double searched = max_searched_keys(root, pipeline, lfirst(cell));

		most = Max(most, searched);
	}
	return (int) Min(Min(most, MAX_LISTED_KEYS),
	                 Max(pipeline->table->tuples / ROWS_PER_LISTED_KEY, MIN_LISTED_KEYS));
}

int
runs_worth_grouping(const Pipeline *pipeline)
{
	double rows = pipeline->table->tuples;
	double run = RESTART_COST + rows / ROWS_PER_PAGE * PRUNE_COST +
	             pipeline->run_cost / Max(cpu_operator_cost, 1e-9);

	return (int) Min(2 + rows * BUILD_KEY_COST / run, 1e6);
}

double
pipeline_rows(const Pipeline *pipeline)
{
	return pipeline->rel->rows / pipeline->residual_share;
}

static Selectivity
share_left_by_residual(PlannerInfo *root, const Pipeline *pipeline)
{
	Selectivity share = clauselist_selectivity(root, pipeline->residual, 0, JOIN_INNER, NULL);

	/* An estimate never falls below one row, whatever the selectivity. */
	return Max(share, 1 / Max(pipeline->table->tuples, 1));
}

void
cost_pipeline_scan(PlannerInfo *root, Pipeline *pipeline)
{
	RelOptInfo *table = pipeline->table;
	List *pushed = NIL;
	ScanCost cost;
	ListCell *cell;

	foreach (cell, table->baserestrictinfo)
	{
		if (!list_member_ptr(pipeline->residual, lfirst_node(RestrictInfo, cell)->clause))
			pushed = lappend(pushed, lfirst(cell));
	}
	pipeline->residual_share = share_left_by_residual(root, pipeline);
	cost = scan_cost(root, table, &pipeline->layout, pushed, pipeline_rows(pipeline), 1);
	pipeline->startup_cost = cost.startup * STARTUP_SHARE;
	pipeline->run_cost = cost.core;
}

/* The share of the table's pages that the build side's keys leave to be read. */
static double
share_left_by_keys(PlannerInfo *root, const Pipeline *pipeline, const PipelineJoin *join,
                   double matching_share)
{
	const RelOptInfo *table = pipeline->table;
	const TableLayout *layout = &pipeline->layout;
	double pages = Max(table->tuples / ROWS_PER_PAGE, 1);
	double share = 1;
	ListCell *cell;

	if (join->kind == CL_JOIN_LEFT || join->kind == CL_JOIN_ANTI || join->kind == CL_JOIN_FULL ||
	    join->rel->rows > max_listed_keys(root, pipeline, join))
		return share;
	foreach (cell, join->probe_keys)
	{
		AttrNumber attnum = scan_column_of(lfirst(cell), table);
		double places = matching_share * table->tuples;

		if (!layout_finds(layout, attnum))
			continue;
		if (layout->sorted != NIL && linitial_int(layout->sorted) == attnum)
			places = Min(places, join->rel->rows + matching_share * pages);
		share = Min(share, 1 - exp(-places / pages));
	}
	return share;
}

/* Several keys always take a hash table, where one mostly takes only a bitmap. */
static double
hashing_factor(const PipelineJoin *join)
{
	return list_length(join->probe_keys) > 1 ? 2.0 * list_length(join->probe_keys) : 1;
}

static Cost
cost_filling(const PipelineJoin *join)
{
	int num_keys = list_length(join->build_keys);
	int num_columns = Max(list_length(join->rel->reltarget->exprs) - num_keys, 0);
	double per_row = hashing_factor(join) * BUILD_KEY_COST + num_columns * BUILD_COLUMN_COST;

	if (join->direct != NULL)
		return join->direct->startup_cost + join->direct->run_cost +
		       join->rel->rows * per_row * cpu_operator_cost;
	return join->rel->cheapest_total_path->total_cost +
	       join->rel->rows * (per_row + num_keys + num_columns) * cpu_operator_cost;
}

static Cost
cost_build_side(PlannerInfo *root, const Pipeline *input, const PipelineJoin *join)
{
	bool kept = rels_are_correlated(root, input->rel->relids) &&
	            !rels_are_correlated(root, join->rel->relids);

	return cost_filling(join) * (kept ? KEPT_SHARE : 1);
}

/* The fewer the pages, the likelier they are cached, and the fewer of their rows are looked at. */
static Cost
cost_pruned(const RelOptInfo *table, Cost unpruned, double share)
{
	Cost visits = share * table->tuples / ROWS_PER_PAGE * VISIT_COST * cpu_operator_cost;

	return Min(unpruned * share, unpruned * share * share + visits);
}

void
cost_pipeline_join(PlannerInfo *root, const Pipeline *input, Pipeline *pipeline)
{
	const PipelineJoin *join = llast(pipeline->joins);
	double rows_in = pipeline_rows(input);
	double misses = 1 + log2(Max(join->rel->rows / CACHED_ROWS, 1)) / 4;
	Cost probing = rows_in * hashing_factor(join) * PROBE_COST * misses * cpu_operator_cost;
	int num_branches = Max(list_length(input->leaves), 1) + (input->other_leaves != NIL);
	double rows_out;
	QualCost tests;

	pipeline->residual_share = list_length(pipeline->residual) == list_length(input->residual)
	                               ? input->residual_share
	                               : share_left_by_residual(root, pipeline);
	rows_out = pipeline_rows(pipeline);
	cost_qual_eval(&tests, list_concat_copy(join->conditions, join->filters), root);
	pipeline->startup_cost =
	    input->startup_cost + (cost_build_side(root, input, join) + tests.startup) * num_branches;
	pipeline->run_cost =
	    cost_pruned(pipeline->table, input->run_cost + probing,
	                share_left_by_keys(root, pipeline, join, Min(rows_out / rows_in, 1))) +
	    rows_out * (MATCH_COST * misses * cpu_operator_cost + tests.per_tuple * CONDITION_SHARE) +
	    input->other_share * (rows_in * cpu_operator_cost + rows_out * cpu_tuple_cost);
}

Cost
pipeline_total_cost(PlannerInfo *root, const Pipeline *pipeline)
{
	QualCost residual;

	cost_qual_eval(&residual, pipeline->residual, root);
	return pipeline->startup_cost + pipeline->run_cost + residual.startup +
	       pipeline_rows(pipeline) * (cpu_tuple_cost + residual.per_tuple);
}

Cost
pipeline_aggregate_cost(PlannerInfo *root, const Pipeline *pipeline, double num_groups,
                        int num_columns)
{
	double per_column = pipeline_rows(pipeline) * AGGREGATE_COST + num_groups * BUILD_KEY_COST;

	if (pipeline_will_decorrelate(root, pipeline))
		return LOOKUP_COST * cpu_operator_cost;
	return pipeline->startup_cost + pipeline->run_cost +
	       per_column * num_columns * cpu_operator_cost;
}
