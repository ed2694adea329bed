/*
 * What the launcher, its workers and other backends share. There are two lanes, so that a long
 * compaction never delays a flush. Each runs one worker at a time, in one database.
 */
#pragma once

#include "datatype/timestamp.h"
#include "storage/latch.h"

typedef enum Lane
{
	LANE_FLUSH,
	LANE_UPKEEP,
	NUM_LANES
} Lane;

/* Each member has one writer. */
typedef struct LaneState
{
	volatile Oid database; /* By the launcher. InvalidOid if the lane is idle. */
	volatile pid_t pid;    /* By the worker. Zero until it starts, and once it exits. */
	volatile bool yields;  /* By the worker: cancel its task rather than let a lock wait for it. */
} LaneState;

/* Settings. */
extern bool maintenance_enabled;
extern int maintenance_naptime_ms;
extern int maintenance_share_percent;
extern int maintenance_threads;

extern LaneState *schedule_lane(Lane lane);

/* Asks for a visit to this database. If too many wait already, the regular round serves it. */
extern void schedule_request(Lane lane, TimestampTz at);

/* For the launcher. The database of the earliest request, and its time; InvalidOid if none. */
extern Oid schedule_first_request(Lane lane, TimestampTz *at);
extern void schedule_forget_request(Lane lane, Oid database);

/* For the launcher: its latch, or NULL as it exits; and whether it finds no free worker process. */
extern void schedule_set_launcher(Latch *latch);
extern void schedule_set_starved(bool starved);
