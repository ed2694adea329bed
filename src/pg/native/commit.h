/* Commits a transaction's changes to native tables, as docs/transactions.md describes. */
#pragma once

#include "pg/native/changes.h"

/* Registers the steps of the commit. */
extern void commit_init(void);

/* Raises now the error that the commit would raise for a new table's schema. */
extern void commit_check_creation(const TableChanges *changes);
