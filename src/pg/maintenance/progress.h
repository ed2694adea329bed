/*
 * Reports running work in the view carbonlake.progress. It uses the backend's own progress slot, so
 * it needs no preloading, and a backend reports one task at a time.
 */
#pragma once

#include "pg/maintenance/task.h"

typedef enum ProgressPhase
{
	PHASE_PREPARING,
	PHASE_READING,
	PHASE_WRITING,
	PHASE_DELETING,
	PHASE_COMMITTING
} ProgressPhase;

/* Each starts at zero. A total of zero shows as unknown. */
typedef enum ProgressCounter
{
	PROGRESS_FILES_DONE,
	PROGRESS_FILES_TOTAL,
	PROGRESS_BYTES_DONE,
	PROGRESS_BYTES_TOTAL,
	PROGRESS_ROWS_DONE,
	PROGRESS_ROWS_SKIPPED,
	NUM_PROGRESS_COUNTERS
} ProgressCounter;

/* The report lasts until progress_end(), an error, or the end of the transaction. */
extern void progress_begin(Oid relid, MaintenanceTask task);
extern void progress_end(void);

/* Takes up the report where it was, after a caught error has ended it. */
extern void progress_resume(Oid relid);

extern void progress_phase(ProgressPhase phase);
extern void progress_set(ProgressCounter counter, int64 value);

/* The counter itself, which the core's threads may change atomically while the report lasts. */
extern int64 *progress_counter(ProgressCounter counter);
