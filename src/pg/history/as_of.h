/*
 * Plans carbonlake.as_of() as a scan of the table itself, which then prunes, aggregates and joins
 * as any other. A mark among the scan's conditions names the version.
 */
#pragma once

#include "nodes/execnodes.h"

#include "pg/relation.h"

/* The function that a mark calls. Its last argument is of type internal, so no SQL text can. */
extern Oid as_of_mark_function(void);

/* Such a condition must go to the scan's pushed filter, where it passes every row. */
extern bool as_of_is_mark(const Node *clause);

/* The mark in a list of expressions, or NULL. */
extern Node *as_of_find_mark(const List *filter);

/* Computes a mark's arguments for `node`, and opens that version in the current memory context. */
extern LakeSource *as_of_open_source(Relation relation, const Node *mark, PlanState *node);
