/* Estimates what pipelines cost. */
#pragma once

#include "pg/planner/pipeline.h"

/* An ordinary plan suffers far more when rows are underestimated, so it must win by this much. */
#define COST_MARGIN 1.25
#define REFUSAL_TOO_SLOW "PostgreSQL's own plan is estimated to be faster"

/* These set the costs and `residual_share` of a pipeline without joins, or with one more. */
extern void cost_pipeline_scan(PlannerInfo *root, Pipeline *pipeline);
extern void cost_pipeline_join(PlannerInfo *root, const Pipeline *input, Pipeline *pipeline);

/* The rows that leave the core. */
extern double pipeline_rows(const Pipeline *pipeline);

/* With making tuples of all rows, and running the residual on them. */
extern Cost pipeline_total_cost(PlannerInfo *root, const Pipeline *pipeline);

/* With aggregating the rows into `num_groups`, which have `num_columns`. */
extern Cost pipeline_aggregate_cost(PlannerInfo *root, const Pipeline *pipeline, double num_groups,
                                    int num_columns);

/* How many runs cost as much as grouping all of the table. */
extern int runs_worth_grouping(const Pipeline *pipeline);

/* The most keys of a build side that are worth listing to prune the table. */
extern int max_listed_keys(PlannerInfo *root, const Pipeline *pipeline, const PipelineJoin *join);
