/* The kinds of work that the views carbonlake.progress and carbonlake.maintenance_log show. */
#pragma once

typedef enum MaintenanceTask
{
	TASK_LOAD,
	TASK_FLUSH,
	TASK_MINOR_COMPACTION,
	TASK_MAJOR_COMPACTION,
	TASK_CHECKPOINT,
	TASK_VACUUM,
	TASK_PURGE,
	TASK_ANALYZE
} MaintenanceTask;

#define NUM_TASKS (TASK_ANALYZE + 1)

static inline const char *
task_name(MaintenanceTask task)
{
	static const char *const names[NUM_TASKS] = {[TASK_LOAD] = "load",
	                                             [TASK_FLUSH] = "flush",
	                                             [TASK_MINOR_COMPACTION] = "minor compaction",
	                                             [TASK_MAJOR_COMPACTION] = "major compaction",
	                                             [TASK_CHECKPOINT] = "checkpoint",
	                                             [TASK_VACUUM] = "vacuum",
	                                             [TASK_PURGE] = "purge",
	                                             [TASK_ANALYZE] = "analyze"};

	return names[task];
}
