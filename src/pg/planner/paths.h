/* The paths that the planner's hooks offer for lake tables. */
#pragma once

#include "nodes/pathnodes.h"

#include "pg/pushdown/builder.h"

/* Adds the one way to read a lake table's rows. */
extern void add_row_scan_path(PlannerInfo *root, RelOptInfo *rel);

/* Whether `rel` is a lake table that is read by that path. */
extern bool has_row_scan_path(const RelOptInfo *rel);

/* Adds a path that aggregates `input` in the core, if that can do all of it. */
extern void add_aggregate_path(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                               RelOptInfo *output, List *having);

/* Adds paths that join two relations in the core, where either has a pipeline. */
extern void add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
                           JoinType type, JoinPathExtraData *extra);
