#pragma once

#include "pg/maintenance/task.h"

/* Runs `work` with a snapshot. Returns its error, in the current memory context, or NULL. */
extern ErrorData *run_in_subtransaction(void (*work)(void *), void *argument);

/*
 * Runs maintenance that must not fail its transaction, in a subtransaction and with a snapshot. An
 * error, unless it is a cancel, becomes a warning and an entry of the journal, and gives false.
 * Works at pre-commit. What the work allocates lasts as the current memory context does.
 */
extern bool run_guarded(Oid relid, MaintenanceTask task, void (*work)(void *), void *argument);
