/* Maintenance that rides on a user's transaction, and must not fail it. */
#pragma once

#include "pg/maintenance/journal.h"

/* Runs `work` with a snapshot. Returns its error, in the current memory context, or NULL. */
extern ErrorData *run_in_subtransaction(void (*work)(void *), void *argument);

/* Warns of such a failure, without its error, and puts it in the journal. */
extern void guarded_report(const JournalEntry *failure);

/*
 * Runs maintenance that must not fail its transaction, in a subtransaction and with a snapshot. An
 * error, unless it is a cancel, becomes a warning and an entry of the journal, and gives false.
 * Works at pre-commit. What the work allocates lasts as the current memory context does.
 */
extern bool run_guarded(Oid relid, MaintenanceTask task, void (*work)(void *), void *argument);
