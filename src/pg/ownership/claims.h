/*
 * The commits by which this database takes a Delta table. Each goes to the log just before
 * PostgreSQL commits, unlike other native commits, because another writer may want that version.
 */
#pragma once

#include "pg/native/catalog.h"
#include "pg/stream/mark.h"

extern void claims_init(void);

/* The version after `newest` that makes it the table's own, in the current memory context. */
extern cl_change_result claim_format(const NativeTable *table, const cl_snapshot *newest,
                                     const char *operation);

/* Publishes `claim` at commit, if the table is still there. The caller puts it in the catalog. */
extern void claim_adopted(const NativeTable *table, const cl_change_result *claim);

/*
 * Does the same, and only then puts `claim` and the table's new owner in the catalog, and takes out
 * of the tail the rows that `mark` covers. That is NULL, or in writes_context().
 */
extern void claim_reclaimed(const NativeTable *table, const cl_change_result *claim,
                            const TailMark *mark);

extern bool claim_is_pending(Oid relid);

/* Inserts the catalog's row for a claim. */
extern void claim_record(const NativeTable *table, const cl_change_result *claim);
