/* The options that a new native table takes from its partitioned parent, or through LIKE. */
#pragma once

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/*
 * For a statement that creates a native or a partitioned table: `own`, which are our options in it,
 * and after them those that it copies and does not set. Lists are of DefElem.
 */
extern List *options_with_copied(const CreateStmt *create, List *own);

/*
 * A partitioned table only keeps our options for its future partitions. Raises an error unless
 * those in the list could suit them.
 */
extern void options_check_for_partitions(Relation parent, List *definitions);
