/* Background maintenance, which needs preloading, as other backends see it. */
#pragma once

#include "datatype/timestamp.h"

/* Defines the settings and, when preloaded, registers the launcher. */
extern void worker_init(void);

/* Whether workers maintain this server's tables. If not, writers must. */
extern bool worker_is_running(void);

/*
 * Has a worker flush this database's due row tails no later than `at`. Call it after the commit
 * that added rows. It is cheap enough for every commit, and cannot fail.
 */
extern void worker_request_flush(TimestampTz at);
