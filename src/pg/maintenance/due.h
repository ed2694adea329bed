/* Which of the worker's tasks a table needs. */
#pragma once

#include "utils/relcache.h"

#include "pg/maintenance/task.h"

/* In the order in which the worker does them. */
#define NUM_UPKEEP_TASKS 4
extern const MaintenanceTask upkeep_tasks[NUM_UPKEEP_TASKS];

/*
 * Opens a lake table of either kind, with AccessShareLock. NULL if the relation is gone, is no lake
 * table, or is temporary; and if its lock is not free, which sets `busy`.
 */
extern Relation due_open_table(Oid relid, bool *busy);

/* For a flush or an upkeep task, whatever auto_maintenance says. */
extern bool due_now(Relation relation, MaintenanceTask task);
