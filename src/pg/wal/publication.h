/* Publications. A lake table's changes are not in WAL as rows, so none can carry them. */
#pragma once

/* Installs the hook that refuses a lake table which a publication names. */
extern void publication_init(void);

/*
 * Gives a table that has just become a lake table REPLICA IDENTITY FULL. Without an identity,
 * PostgreSQL refuses UPDATE and DELETE under a publication of all tables. Its pg_class row must be
 * visible.
 */
extern void publication_set_identity(Oid relid);
