/* Plans the keys and aggregates of an aggregate scan, whatever rows feed it. */
#pragma once

#include "pg/pushdown/builder.h"

typedef struct Grouping
{
	List *exprs;        /* The scan's columns. */
	List *description;  /* The rest of what groups_create() needs. It can be copied with a plan. */
	PathTarget *target; /* What the path returns. */
	List *having;       /* The clauses that are left to PostgreSQL. */
} Grouping;

/*
 * False, with a reason in the builder, unless the core can compute all that `output` and `having`
 * need from the builder's rows. The builder takes no expressions on rows afterwards.
 */
extern bool plan_grouping(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *output,
                          List *having, QueryBuilder *builder, Grouping *grouping);
