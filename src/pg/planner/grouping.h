/* Plans the keys and aggregates of an aggregate scan, whatever rows feed it. */
#pragma once

#include "pg/pushdown/builder.h"

typedef struct Grouping
{
	List *exprs;       /* The columns that the scan returns. */
	List *description; /* The rest of what groups_create() needs. It can be copied with a plan. */
} Grouping;

/* False unless the core can compute all that `output` and `having` need from the builder's rows. */
extern bool plan_grouping(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *output,
                          List *having, QueryBuilder *builder, Grouping *grouping);
