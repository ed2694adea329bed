/* Plans a grouping over a pipeline whose table is a parent. */
#pragma once

#include "pg/planner/grouping.h"
#include "pg/planner/pipeline.h"

/*
 * A path for `output`, which already has PostgreSQL's own, the cheapest being `ordinary`. If NULL,
 * sets `refusal`.
 */
extern Path *parent_groups_path(PlannerInfo *root, const Pipeline *parent,
                                const GroupingRequest *request, RelOptInfo *output,
                                const Path *ordinary, const char **refusal);
