/* Turns pipelines into paths, and those into plans. */
#pragma once

#include "pg/planner/grouping.h"
#include "pg/planner/pipeline.h"

/*
 * A path for the pipeline's rows or, with `grouping`, their groups. `fallback`, if any, has the
 * same target, and belongs to no list of paths. The caller sets the parent, target, rows and costs.
 */
extern CustomPath *make_pipeline_path(const Pipeline *pipeline, const Grouping *grouping,
                                      Path *fallback);

/*
 * Has the rows of `part` go into the groups of `whole`, and adds its cost. Both are such paths,
 * with keys and aggregates that are alike, and with no fallback.
 */
extern void add_pipeline_part(Path *whole, Path *part);

/* Takes a path of parent_rows_path() too. */
extern Path *copy_pipeline_path(const Path *path);
extern bool is_pipeline_path(const Path *path);
