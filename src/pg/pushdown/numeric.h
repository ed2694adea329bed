/* Sums of numerics that cannot leave the core whole: see cl_numeric_parts. */
#pragma once

#include "pg/pushdown/builder.h"

typedef cl_numeric_parts NumericParts;

/*
 * For the argument of sum or avg. The parts are NULL in the same rows. For a value that
 * builder_shared_expr() accepts, `low` is that expression and there are no others.
 */
extern bool builder_numeric(QueryBuilder *builder, Node *node, NumericParts *parts);

/*
 * The numeric whose parts add up to `low_sum` and `high_sum`. Both are numerics at scale 0; the
 * second may be 0 for none. `scale` is that of the type of `low`, and `display_scale` the greatest
 * value of that part, or else `scale`.
 */
extern Datum numeric_from_parts(Datum low_sum, Datum high_sum, int scale, int display_scale);
