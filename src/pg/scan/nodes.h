/* The two executor nodes, and what the planner puts in their plans. */
#pragma once

#include "commands/explain.h"
#include "nodes/extensible.h"

#include "pg/scan/cursor.h"

/* Returns a table's rows. custom_exprs has the pushed filter, and custom_private these. */
extern const CustomScanMethods row_scan_methods;

enum RowScanPrivate
{
	ROW_SCAN_ATTNUMS,    /* Those that the plan uses. 0 stands for all, and -1 for ctid. */
	ROW_SCAN_USED_FIELDS /* From find_used_fields(). */
};

/*
 * Returns a table's groups. custom_scan_tlist has the keys, then the aggregates, and then the Vars
 * of the filter. custom_exprs has two lists: the filter, and the Params of keys and aggregates.
 * custom_private has these.
 */
extern const CustomScanMethods aggregate_scan_methods;

enum AggregateScanPrivate
{
	AGGREGATE_SCAN_RELID,  /* A list of one OID. */
	AGGREGATE_SCAN_COUNTS, /* The number of keys, and that of keys and aggregates. */
	AGGREGATE_SCAN_TOP     /* Empty; or a limit, then three integers for each sort key: its index in
	                          custom_scan_tlist, whether it descends, and whether NULLs come first. */
};

/* What both nodes share, in node.c. */
typedef struct LakeScanState
{
	CustomScanState base;
	Relation relation;
	LakeSource *source; /* NULL under a plain EXPLAIN. */
	List *filter;

	/* One run, from the first row to a rescan. Parameters have no values before that. */
	MemoryContext run_context;
	QueryBuilder *builder;
	Cursor *cursor;

	cl_counters counters; /* Of the runs that have ended. */
} LakeScanState;

extern Node *lake_node_create(size_t size_bytes, const CustomExecMethods *methods);
extern void lake_node_begin(LakeScanState *state, Relation relation, List *filter, int eflags);

/* These two are called in `run_context`. The first sets `builder`, and gives it the filter. */
extern void lake_node_describe(LakeScanState *state, List *used_fields);
extern void lake_node_start(LakeScanState *state, int num_outputs);

extern void lake_node_end_run(CustomScanState *node);

extern List *lake_node_deparse(LakeScanState *state, List *exprs, List *ancestors,
                               ExplainState *es);
extern void lake_node_explain(LakeScanState *state, const Bitmapset *attnums, List *ancestors,
                              ExplainState *es);

/* The attribute numbers, less FirstLowInvalidHeapAttributeNumber, of all Vars in a tree. */
extern Bitmapset *referenced_attnums(Node *tree);
