/* Removes the traces that a purged table's old rows have left, in its folder and beyond. */
#pragma once

#include "pg/compat.h"
#include "pg/maintenance/subject.h"

/* Has this backend empty its cache whenever another purges a table. */
extern void erase_init(void);

extern void erase_refuse_changed(const Subject *subject) pg_attribute_noreturn();

/* Transactional. Says whether the relation had any statistics. */
extern bool erase_statistics(Oid relid);

/* The folders of a table's pre-aggregates, as String nodes. */
extern List *erase_find_cache_folders(Oid relid);

/* Removes those folders, and empties every backend's cache. Only warns. */
extern void erase_caches(List *cache_folders);

/* Deletes all in `listing`, and in the log, that the purge's `version` does not need. */
extern cl_status erase_past(const Subject *subject, int64 version, cl_vacuum *listing);

/* Both of those, for a native table that nobody else can be writing. Only warns. */
extern void erase_after_commit(const Subject *subject, int64 version, List *cache_folders);
