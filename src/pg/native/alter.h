/*
 * Follows changes to the columns of native tables, whichever statement makes them.
 *
 * A change is noted where it reaches the system catalogs. It is settled, by giving the table a new
 * shape, when the statement ends or next uses the table; or by a rewrite, if PostgreSQL does one.
 */
#pragma once

#include "access/tupdesc.h"
#include "utils/relcache.h"

/*
 * Call this before a change to a relation's columns or options becomes visible. Does nothing unless
 * it is a native table, or a partitioned one with our options.
 */
extern void alter_note(Oid relid);

/* Whether it is a partitioned table that keeps some of our options for its partitions. */
extern bool alter_is_parent_with_options(Oid relid);

/* Raises an error if the table cannot be used before its rewrite has ended. */
extern void alter_settle(Relation relation);

extern bool alter_is_pending(void);

/* Settles what was noted from that command on. Needs an active snapshot. */
extern void alter_settle_all(CommandId first_command);

/*
 * For a rewrite. From the first call to the second, the table keeps its shape, and can only be
 * read. The first returns the columns of that shape, as the third does meanwhile; otherwise NULL.
 */
extern TupleDesc alter_begin_rewrite(Relation relation);
extern void alter_end_rewrite(Oid relid);
extern TupleDesc alter_old_columns(Oid relid);

/* Cannot fail. */
extern void alter_roll_back(SubTransactionId aborted);
