/* The executor's side of one join in a pipeline: fills its build side, and describes it. */
#pragma once

#include "pg/scan/node.h"

/* A join's list in its node's custom_private. */
enum JoinPrivate
{
	JOIN_SETTINGS, /* Two integers: its cl_join_kind, and the most keys to list. */
	JOIN_VALUES,   /* The keys and columns, over the child's tuples. NIL for a build node. */
	JOIN_TYPED     /* For each column, whether the core computes on it. */
};

/* Its list in custom_exprs. */
enum JoinExprs
{
	JOIN_KEY_CLAUSES,
	JOIN_PROBE_KEYS,
	JOIN_COLUMNS, /* The Vars of the build side that anything uses. */
	JOIN_CONDITIONS,
	JOIN_FILTERS
};

typedef struct HashJoinStep HashJoinStep;

/* Lives in the current memory context. */
extern HashJoinStep *join_create(List *private, List *exprs, PlanState *node, PlanState *child);

/*
 * Adds the join to the builder's query, after filling the build side unless the last one still
 * holds. False if that has a value to compute on which the core cannot hold. Without `reusable` it
 * has to be released before the next call.
 */
extern bool join_describe(HashJoinStep *join, QueryBuilder *builder, bool reusable);

/* Frees the build side, once no query uses it. */
extern void join_release(HashJoinStep *join);

/* `changed` has the parameters whose values are new. Returns whether the build side uses one. */
extern bool join_rescan(HashJoinStep *join, Bitmapset *changed);

extern List *join_columns(const HashJoinStep *join);

/* All that the core computes for the join on the probe side. */
extern List *join_computed_exprs(const HashJoinStep *join);

extern void joins_explain(List *joins, LakeScanState *node, List *ancestors, ExplainState *es);
