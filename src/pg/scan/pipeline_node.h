/* The executor nodes that run a pipeline: a lake table's scan, and the joins that it probes. */
#pragma once

#include "pg/scan/node.h"

/* Returns the groups. Its table need not be joined. */
extern const CustomScanMethods aggregate_scan_methods;

/* Returns the rows. */
extern const CustomScanMethods join_scan_methods;

/* Returns nothing: the core takes its rows, as the build side of its parent's join. */
extern const CustomScanMethods build_scan_methods;

/* Returns nothing: its rows go into the groups of its parent, which aggregates in the same way. */
extern const CustomScanMethods part_scan_methods;

/*
 * custom_scan_tlist has what the node returns, and then whichever other Vars it uses. custom_plans
 * has each join's build side, and then either parts or a plan to fall back on, if any.
 * custom_private has these.
 */
enum PipelinePrivate
{
	PIPELINE_RELID, /* A list of one OID. */
	PIPELINE_WIDTH, /* A list of the number of columns that the node returns. */
	PIPELINE_RUNS, /* For correlation.h: empty, or the number of runs that grouping all is worth. */
	PIPELINE_GROUPING, /* A Grouping's description. */
	PIPELINE_JOINS,    /* For each join, a list as in join.h. */
	PIPELINE_NOTES     /* Strings for EXPLAIN VERBOSE. */
};

/* The lists in custom_exprs. */
enum PipelineExprs
{
	PIPELINE_FILTER,
	PIPELINE_PARAMS,    /* Those of what the node returns. */
	PIPELINE_OUTPUTS,   /* A Var for each returned column; or a build side's keys and columns. */
	PIPELINE_JOIN_EXPRS /* For each join, a list as in join.h. */
};

/*
 * For a build node: describes its query, whose builder lasts until the node is scanned again, and
 * sets `outputs` to its PIPELINE_OUTPUTS. NULL if the plan has to fall back.
 */
extern QueryBuilder *build_node_describe(PlanState *node, List **outputs);

/* Says that the core has taken all of a build node's rows. */
extern void build_node_finish(PlanState *node);
