/*
 * What the launcher, its workers and other backends share. There are two lanes, so that a long
 * compaction never delays a flush. Each runs one worker at a time, in one database.
 */
#pragma once

#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lockdefs.h"

typedef enum Lane
{
	LANE_FLUSH,
	LANE_UPKEEP,
	NUM_LANES
} Lane;

/* Settings. */
extern bool maintenance_enabled;
extern int maintenance_naptime_ms;
extern int maintenance_share_percent;
extern int maintenance_threads;

/*
 * The launcher cancels the upkeep worker's task when a lock of this mode or a stronger one waits
 * for it. NoLock between tasks.
 */
extern void schedule_set_yielding(LOCKMODE mode);
extern LOCKMODE schedule_yielding(void);

/* Asks for a visit to this database. If too many wait already, the regular round serves it. */
extern void schedule_request(Lane lane, TimestampTz at);

/* Asks for upkeep soon, after a write. */
extern void schedule_request_upkeep(void);

/* For the launcher. The database of the earliest request, and its time; InvalidOid if none. */
extern Oid schedule_first_request(Lane lane, TimestampTz *at);
extern void schedule_forget_request(Lane lane, Oid database);

/* For the launcher: its latch, or NULL as it exits; and whether it finds no free worker process. */
extern void schedule_set_launcher(Latch *latch);
extern void schedule_set_starved(bool starved);
