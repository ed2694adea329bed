/*
 * What the core can do to produce a relation: scan one lake table, and probe build sides with it.
 *
 * Pipelines are kept beside the planner's paths. A path pays for making tuples, so the planner may
 * discard it although its pipeline is the best input for a further join or an aggregate.
 */
#pragma once

#include "nodes/pathnodes.h"

#include "pg/planner/scan_cost.h"
#include "pg/pushdown/builder.h"

typedef struct Pipeline Pipeline;

typedef struct PipelineJoin
{
	cl_join_kind kind;
	RelOptInfo *rel; /* The build side. */
	const Pipeline
	    *direct;       /* Produces it within the core. If NULL, PostgreSQL runs its own path. */
	List *key_clauses; /* Equalities, and their two sides. */
	List *probe_keys;
	List *build_keys;
	List *conditions;         /* What else a match needs. */
	List *filters;            /* For the result of an outer or anti join. */
	const HashPath *ordinary; /* PostgreSQL's own, if the pipeline's table is a parent. */
} PipelineJoin;

/* Immutable once it is remembered. Its lists hold bare expressions. */
struct Pipeline
{
	RelOptInfo *rel;
	RelOptInfo *table;
	TableLayout layout;
	List *filter; /* For the table's scan. */
	List *joins;

	/* If `table` is a parent (see parent.h), which has no filter or layout of its own: */
	List *leaves;       /* The Pipelines of those that the core scans and filters. Never empty. */
	List *other_leaves; /* RelOptInfos. */
	double other_share; /* Of the parent's rows. */

	/* PostgreSQL runs these on the result, which is as late as possible. */
	List *residual;
	List *reasons;
	Selectivity residual_share;

	/* Columns of a semi join's inner side, which has none, and the outer ones that equal them. */
	List *lost_vars;
	List *stand_ins;

	/* The relations whose rows come from PostgreSQL, here or in a direct build side. */
	Relids hosted;
	bool needs_fallback; /* See pipeline_may_fail_on(). */

	Cost startup_cost; /* For the build sides. */
	Cost run_cost;     /* Without making tuples, and without the residual. */
};

/* What is known of a relation. */
typedef struct RelPipelines
{
	const RelOptInfo *rel;
	const Pipeline *whole;   /* The cheapest without a residual. */
	const Pipeline *partial; /* The cheapest with one. */
	Path *path;  /* For the cheaper of them. The planner is given copies, which it frees. */
	List *notes; /* Strings on why something above it stays in PostgreSQL. */
} RelPipelines;

/* Lasts as long as `rel`. For a lake table or a parent of some, it has the pipeline without joins.
 */
extern RelPipelines *rel_pipelines(PlannerInfo *root, RelOptInfo *rel);

/* Has EXPLAIN VERBOSE show a phrase wherever the lake tables of `rel` are read. */
extern void pipeline_note(PlannerInfo *root, RelOptInfo *rel, const char *what, const char *why);

/* A builder that takes the Vars of `relids` for columns, and is past the table's filter. */
extern QueryBuilder *pipeline_builder(PlannerInfo *root, const Pipeline *pipeline, Relids relids);

/* Replaces the lost Vars in a tree. */
extern Node *pipeline_substitute(const Pipeline *pipeline, Node *tree);

/*
 * Whether computing `tree` in the core takes hosted columns that could hold a value which the core
 * has no form for, such as an infinite date. The plan then needs an ordinary one to fall back on.
 */
extern bool pipeline_may_fail_on(const Pipeline *pipeline, Node *tree);

/* Whether the relations' paths can become plans several times, which all give the same rows. */
extern bool rels_can_run_again(PlannerInfo *root, Relids relids);

/* Whether the conditions on some tables use values from an outer query's rows. */
extern bool rels_are_correlated(const PlannerInfo *root, Relids relids);

/* Whether the query's aggregates over the pipeline are a case for scan/correlation.h. */
extern bool pipeline_can_decorrelate(const PlannerInfo *root, const Pipeline *pipeline);

/* The same, and outer values appear where they need to. Only while paths are made. */
extern bool pipeline_will_decorrelate(const PlannerInfo *root, const Pipeline *pipeline);

/* Sorts RestrictInfos into the order in which PostgreSQL would run them. */
extern List *order_restrictions(PlannerInfo *root, List *restrictions);

/* Vars are the same if they name one column, whichever outer joins may have made it NULL. */
extern int find_var(const List *exprs, const Var *var);
extern List *pull_vars(Node *tree);
