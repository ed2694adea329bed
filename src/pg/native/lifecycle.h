/* What CREATE and DROP do beyond the system catalogs. Files change only as the transaction ends. */
#pragma once

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Sets up a native table that has just been put in pg_class. `options` are ours, as DefElems. */
extern void lifecycle_create(Relation relation, List *options);

/* Takes a native table that is about to be dropped. */
extern void lifecycle_drop(Oid relid);
