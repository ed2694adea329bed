/* Estimates what reading a lake table costs, given how its options lay it out. */
#pragma once

#include "nodes/pathnodes.h"

/* Attribute numbers, as the table's options name them. Older files may differ. */
typedef struct TableLayout
{
	List *sorted;
	List *indexed;
	bool has_row_copy;
} TableLayout;

extern TableLayout table_layout(Oid relid);

/* Whether the rows with one value of a column can be found without a scan. */
extern bool layout_finds(const TableLayout *layout, AttrNumber attnum);

/* Whether the query reads the table with TABLESAMPLE. */
extern bool is_sampled(const PlannerInfo *root, const RelOptInfo *rel);

/* The column of `rel` that an expression is, or InvalidAttrNumber. */
extern AttrNumber scan_column_of(Node *node, const RelOptInfo *rel);

/* The same for the column that a clause compares, by equality or order, with outside values. */
extern AttrNumber scan_searched_column(PlannerInfo *root, const RelOptInfo *rel, Node *clause);

typedef struct ScanCost
{
	Cost startup;
	Cost core;    /* Finding and decoding the rows, which threads share. */
	Cost backend; /* Making tuples of them, and the conditions that stay in PostgreSQL. */
} ScanCost;

/* For `rows` results of the RestrictInfos. `num_loops` scans share their cached pages. */
extern ScanCost scan_cost(PlannerInfo *root, RelOptInfo *rel, const TableLayout *layout,
                          List *restrictions, double rows, double num_loops);
