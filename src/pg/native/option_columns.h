/* Keeps the options that name columns in step with the columns. */
#pragma once

#include "utils/relcache.h"

/*
 * Renames columns in the stored options of a native or partitioned table, whose columns were
 * `before`, and takes dropped ones out with a notice. A partition column cannot be dropped.
 */
extern void option_columns_follow(Relation relation, TupleDesc before);

/* Raises an error unless the stored options of such a table suit its columns. */
extern void option_columns_check(Relation relation);
