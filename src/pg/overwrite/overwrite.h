/* The start of a statement that replaces a lake table's rows. */
#pragma once

#include "pg/write/writes.h"

/*
 * Waits for the table's other writers, and pushes an active snapshot that has all the rows to be
 * replaced. The caller has checked privileges, and pops it. Above READ COMMITTED, a commit that the
 * transaction does not see is a serialization failure.
 */
extern TableWrites *overwrite_begin(Relation relation);
