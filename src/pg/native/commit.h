/* Commits a transaction's changes to native tables, as docs/transactions.md describes. */
#pragma once

#include "pg/native/changes.h"

/* Marks a table that was a heap, and whose rows are therefore older than its first version. */
#define CONVERTED_PROPERTY "carbonlake.convertedFromHeap"

/* Registers the steps of the commit. */
extern void commit_init(void);

/*
 * Adds a table that had no changes until now to the commit, after the others. For a pre-commit
 * step, whose subtransaction may abort if this fails, but not afterwards. Returns false, having
 * done nothing, if another transaction is committing to the table.
 */
extern bool commit_try_table(const TableChanges *changes);

/* Returns NULL if it has nothing to commit. Runs in writes_context(), which must own the handle. */
typedef cl_change *(*ChangeMaker)(const cl_snapshot *newest, void *argument);

/*
 * Adds a version that only moves rows between files, after any that this transaction has made of
 * the table. `make` is called under the commit lock. For a pre-commit step, as above. Returns the
 * version, or NO_VERSION.
 */
extern int64 commit_follow_up(const NativeTable *table, ChangeMaker make, void *argument);

/* Raises now the error that the commit would raise for a new table's schema. */
extern void commit_check_creation(const NativeTable *table, const TableShape *shape);

/* Whether the tables' versions are in the catalog already, as they are for ON COMMIT actions. */
extern bool commit_has_begun(void);

/* Makes a change mark the table as native, and record its owner. */
extern void commit_describe_owner(const NativeTable *table, cl_change_request *request);
