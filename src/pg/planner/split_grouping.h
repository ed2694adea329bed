/*
 * Splits a grouping in two, for rows that come in parts. Both halves have only ordinary aggregates:
 * an average becomes a sum and a count of each part, and then the quotient of their sums. So either
 * the core or PostgreSQL can take a part, with no need to share the form of their states.
 */
#pragma once

#include "pg/planner/grouping.h"

typedef struct SplitGrouping
{
	GroupingRequest partial; /* For each part. */
	GroupingRequest final; /* For all their groups. Its columns are those of the whole, in order. */
	bool has_distinct;     /* Some aggregate of `final` has DISTINCT. */
} SplitGrouping;

/* Returns why it cannot, or NULL. */
extern const char *split_grouping(PlannerInfo *root, const GroupingRequest *whole,
                                  SplitGrouping *split);
