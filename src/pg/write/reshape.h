/* Carries a transaction's changes to a table over a change of its columns. */
#pragma once

#include "pg/write/writes.h"

/*
 * Gives `to`, which is new, what `from` has done to committed rows. `restored` is the snapshot that
 * `from` has restored, if any, in the new columns. `from` stays as it is, for a savepoint's sake,
 * and must not be changed while `to` is in use.
 *
 * Returns the rows that `from` has inserted, in its own columns, for the caller to copy. The source
 * is in the current memory context.
 */
extern cl_source *writes_carry_over(TableWrites *from, TableWrites *to,
                                    const cl_snapshot *restored);

/* Frees the inserted rows of writes that others have succeeded, unless a rollback may need them. */
extern void writes_retire(TableWrites *writes);
