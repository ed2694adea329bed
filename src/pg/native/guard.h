/*
 * Refuses what native tables do not support. Changes to stored types are caught where they
 * reach the system catalogs, which covers every statement and every kind of recursion.
 */
#pragma once

#include "nodes/pathnodes.h"
#include "utils/relcache.h"

#include "pg/compat.h"

/* Raises "`what` is not supported on lake table ...". The hint may be NULL. */
extern void guard_refuse(Oid relid, const char *what, const char *hint) pg_attribute_noreturn();

extern void guard_refuse_index(Oid relid) pg_attribute_noreturn();

/*
 * Call this before a table takes these columns. Others cannot see that it stores their types until
 * it commits, so their changes to those types must wait as long.
 */
extern void guard_lock_stored_types(TupleDesc descriptor);

/* Checks a utility statement before it runs. */
extern void guard_check_statement(Node *statement);

/* The object access hook's checks. They take any relation, and run before its change is visible. */
extern void guard_check_new_index(Oid index);
extern void guard_check_added_column(Oid relid);

/* Returns whether the name, the type or NOT NULL changes. */
extern bool guard_check_altered_column(Oid relid, AttrNumber attnum);

/*
 * Since PostgreSQL 18, NOT NULL comes and goes with a constraint, and the column's own hook is late
 * or silent. Returns the native table whose NOT NULL changes in this way, or InvalidOid.
 */
extern Oid guard_check_constraint(Oid constraint, bool is_new);

/*
 * DROP ... CASCADE may drop an attribute of a stored type on its way to dropping the table. So it
 * is only noted, and is an error if the type and the table still exist when the statement ends.
 */
extern void guard_note_dropped_column(Oid relid);
extern void guard_check_dropped_columns(void);
extern void guard_roll_back(SubTransactionId aborted);
