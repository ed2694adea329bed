/*
 * Fills a join's build side from any plan's tuples. A column that the core only carries along is
 * held as whole Datums, so it may be of any type.
 */
#pragma once

#include "pg/pushdown/builder.h"

typedef struct HostedRows
{
	PlanState *child;
	ExprContext *context;
	List *values; /* The keys and then the columns, over the child's tuples as OUTER_VAR. */
	List *typed;  /* For each column, whether the core computes on it. */
	const cl_expr *const *probe_keys;
} HostedRows;

/*
 * Sets `build`, and for each column a reader, in the current memory context, or NULL if it holds
 * whole Datums. Stops, and returns false, at a value that the core has no form for.
 */
extern bool hosted_rows_load(const HostedRows *rows, cl_join_kind kind, cl_build **build,
                             const DatumReader **readers);

/* Sets `out` to the value of `type` that equals a Datum of base type `from`. False if none does. */
extern bool hosted_value(const cl_type *type, Oid from, Datum datum, cl_value *out);

/* The Datum, in the current memory context, that a value of such a column holds. */
extern Datum hosted_datum(const cl_value *value, cl_kind kind);
