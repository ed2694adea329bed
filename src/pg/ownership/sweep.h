/* Removes the default locations of dropped databases, as DROP DATABASE drops no table by name. */
#pragma once

#include "access/xlogdefs.h"

/*
 * Where this server's timeline branched off, or 0. A table's log records it, because two copies of
 * a server may each pick the same number for their new timeline.
 */
extern XLogRecPtr sweep_timeline_start(void);

/* Installs the hook that does so as soon as DROP DATABASE commits in this session. */
extern void sweep_init(void);

/*
 * Does so in the data directory for the drops that no hook saw. Needs a transaction, but no
 * database. Cheap if there is nothing to do, and does nothing on a standby. Returns how many
 * tables' folders it removed.
 */
extern int sweep_dropped_databases(void);

/* The same, the first time that a session calls it: without preloading, there is no worker. */
extern void sweep_once(void);
