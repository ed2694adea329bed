/*
 * The compactions of native tables that are to commit with the current transaction. Each table's
 * become one version, after the one that holds the transaction's own changes.
 */
#pragma once

#include "pg/maintenance/compact.h"

/* Registers the steps of the commit. They must follow every other that commits a native table. */
extern void staged_init(void);

/*
 * Takes over a settled compaction, whose locks the current subtransaction holds. A purge takes the
 * place of all others, and `cache_folders` are then for erase_caches().
 */
extern void staged_add(Compaction *compaction, List *cache_folders);

extern bool staged_has(Oid relid);
extern bool staged_has_purge(Oid relid);
