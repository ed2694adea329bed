/* Skips the bad rows of a load, and records them in the table carbonlake.rejected_rows. */
#pragma once

struct Load;

/* Whether the load may skip another row. */
extern bool rejects_have_room(const struct Load *load);

/* Records the row at the load's position. `error` is in the database's encoding. */
extern void rejects_add(struct Load *load, const char *error);

/*
 * Runs `check`, which writes nothing, and returns true or raises an error. If that is about the
 * row's data and there is room, records the row and returns false. Raises any other error.
 */
extern bool rejects_try(struct Load *load, bool (*check)(void *), void *argument);

/* Deletes the rows that were rejected from a table. */
extern void rejects_forget(Oid relid);

/* Has DROP TABLE do that. */
extern void rejects_init(void);
