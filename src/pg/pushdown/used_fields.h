/* Finds the fields of struct columns that a query uses, so that the others are not read. */
#pragma once

#include "nodes/pathnodes.h"

#include "carbonlake.h"

/*
 * A list of uses, each an attribute number and then the names of fields, outermost first. A column
 * with no use listed is read whole.
 */
extern List *find_used_fields(PlannerInfo *root, RelOptInfo *rel);

/* Replaces the children of `type` with a copy in which unused ones are marked as not wanted. */
extern void omit_unused_fields(List *uses, AttrNumber attnum, cl_type *type);
