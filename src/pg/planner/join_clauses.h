/* Finds how the core can run one more join. */
#pragma once

#include "pg/planner/pipeline.h"

typedef struct JoinRequest
{
	PlannerInfo *root;
	RelOptInfo *rel;
	RelOptInfo *build;
	cl_join_kind kind;
	List *restrictions; /* In the order in which PostgreSQL would run them. */
	const char *refusal;
} JoinRequest;

/* `input` with the join added, and costed. If NULL, sets the request's `refusal`. */
extern Pipeline *extend_pipeline(JoinRequest *request, const Pipeline *input);
