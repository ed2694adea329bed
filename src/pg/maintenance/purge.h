#pragma once

#include "pg/maintenance/journal.h"
#include "utils/relcache.h"

/*
 * Erases a table's deleted rows, dropped columns and past, as docs/maintenance.md describes. The
 * caller holds lock_compaction() and the relation's lock, and has checked privileges. A native
 * table is purged as the transaction commits.
 */
extern JournalEntry purge_table(Relation relation);
