/* Plans the keys and aggregates of an aggregate scan, whatever rows feed it. */
#pragma once

#include "pg/pushdown/builder.h"

/* What to group by, and what to return. */
typedef struct GroupingRequest
{
	List *tlist;   /* Has the keys, and any values to sort by. */
	List *clauses; /* SortGroupClauses. */
	List *sets;    /* As the planner has expanded them. */
	PathTarget *target;
	List *having;
	bool is_last; /* Only the query's ORDER BY and LIMIT follow. */
} GroupingRequest;

typedef struct Grouping
{
	List *exprs;       /* The scan's columns. */
	List *description; /* The rest of what groups_create() needs. It can be copied with a plan. */
	List *having;      /* The clauses that are left to PostgreSQL. */
	int num_keys;
} Grouping;

/*
 * False, with a reason in the builder, unless the core can compute all that the request
 * needs from the builder's rows. The builder takes no expressions on rows afterwards.
 */
extern bool plan_grouping(PlannerInfo *root, const GroupingRequest *request, QueryBuilder *builder,
                          Grouping *grouping);
