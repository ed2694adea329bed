/* What CREATE and DROP do beyond the system catalogs. Files change only as the transaction ends. */
#pragma once

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* Sets up a native table that has just been put in pg_class. `options` are ours, as DefElems. */
extern void lifecycle_create(Relation relation, List *options, OnCommitAction on_commit);

/* The same, but for the shape, for a heap table that is being rewritten as a native one. */
extern void lifecycle_convert(Relation relation);

/* Takes a native table that is about to be dropped, or has become a heap. */
extern void lifecycle_drop(Oid relid);
