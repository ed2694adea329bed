/*
 * Runs a DELETE inside its scan, when nothing needs to see the rows: it has no join, row trigger or
 * RETURNING, and the core computes all of its filter. Files in which every row matches are not
 * read.
 */
#pragma once

#include "executor/execdesc.h"

#include "pg/write/writes.h"

/*
 * Returns where the relation's deletions go; or NULL if it is of another kind, or if the rows that
 * `snapshot` sees must be checked one by one.
 */
typedef TableWrites *(*BulkDeleteOpener)(Relation relation, Snapshot snapshot);

extern void bulk_delete_add_kind(BulkDeleteOpener open);

/* Takes over those scans of a query, which has just been started, that qualify. */
extern void bulk_delete_install(QueryDesc *query);
