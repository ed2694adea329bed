/*
 * Pipelines whose table is a parent: a partitioned or inherited table, or UNION ALL. Such a one is
 * planned in the parent's columns, and becomes an Append. That has a branch for each lake table
 * among the leaves, and one more in which PostgreSQL does the same work for all the other leaves.
 */
#pragma once

#include "pg/planner/pipeline.h"

/* The RelOptInfos, at any depth, that pruning has left of a parent. Any other is its own leaf. */
extern List *parent_leaves(PlannerInfo *root, RelOptInfo *rel);

/* NULL unless `rel` is a parent, and the core runs the whole filter of one of its leaves. */
extern Pipeline *plan_parent_scan(PlannerInfo *root, RelOptInfo *rel);

/* A copy of a tree, with the columns of the topmost parent put in terms of `rel`. */
extern void *parent_translate(PlannerInfo *root, const RelOptInfo *rel, const void *tree);
extern PathTarget *parent_translate_target(PlannerInfo *root, const RelOptInfo *rel,
                                           PathTarget *target);

/*
 * Whether `leaf` has a column just like each of the parent's in `exprs`. A part of UNION ALL may
 * have an expression in its place, or another precision or collation.
 */
extern bool parent_has_same_columns(PlannerInfo *root, const RelOptInfo *leaf, List *exprs);

/* The pipeline for one of `parent->leaves`. NULL if the core cannot join that one. */
extern const Pipeline *parent_branch(PlannerInfo *root, const Pipeline *parent,
                                     const Pipeline *leaf);

/* PostgreSQL's own path for the rows that some RelOptInfos among the leaves give. */
extern Path *parent_ordinary_path(PlannerInfo *root, const Pipeline *parent, List *rels);

/*
 * Appends paths, whose columns become those of `target` by position. One whose relation is a leaf
 * is left out if the executor can prune that partition.
 */
extern Path *parent_append(PlannerInfo *root, const Pipeline *parent, List *paths,
                           PathTarget *target);

/* Makes one path that of `rel`, in the same way. This leaves no node in the plan. */
extern Path *adopt_path(PlannerInfo *root, RelOptInfo *rel, Path *path, PathTarget *target);

/* An AppendPath for the rows of a pipeline with joins. */
extern Path *parent_rows_path(PlannerInfo *root, const Pipeline *parent);
