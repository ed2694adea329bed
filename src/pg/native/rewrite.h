/*
 * PostgreSQL's rewrites: ALTER TYPE, volatile defaults, SET ACCESS METHOD, SET LOGGED, REFRESH and
 * VACUUM FULL. Each fills a transient relation, swaps its storage with the table's, and drops it.
 *
 * A transient lake relation has no folder or log. Its rows are pending rows of the table itself,
 * which then commits a version that replaces all files. So history continues.
 */
#pragma once

#include "utils/relcache.h"

/* Takes a relation that has just been put in pg_class, and whose relrewrite is set. */
extern void rewrite_begin(Relation transient);

/* Takes any relation that is about to be dropped. Returns whether that ends a rewrite of ours. */
extern bool rewrite_end(Oid transient);

/* For VACUUM FULL. Returns the number of rows. */
extern int64 rewrite_copy_rows(Relation relation, Relation transient);

/* Cannot fail. */
extern void rewrite_roll_back(SubTransactionId aborted);
