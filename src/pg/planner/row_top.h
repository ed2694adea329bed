/* Lets a scan under ORDER BY ... LIMIT leave out rows that cannot be among the first. */
#pragma once

#include "pg/pushdown/builder.h"

/*
 * The ROW_SCAN_TOP of a scan of `rel` whose conditions are all pushed. NIL unless the scan's rows
 * go straight to such a Sort and Limit, which stay in the plan.
 */
extern List *plan_row_top(PlannerInfo *root, RelOptInfo *rel, QueryBuilder *builder);
