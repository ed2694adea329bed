/* Catching errors, which is safe only around a subtransaction. */
#pragma once

/*
 * Runs `work` in a subtransaction, which is kept if that returns true, and otherwise rolled back.
 * Returns whether it was kept. Sets `error` to what `work` raised, a cancel included, or to NULL.
 * The work runs, and the error is copied, in the current memory context. Works at pre-commit.
 */
extern bool subtransaction_try(bool (*work)(void *argument), void *argument, ErrorData **error);
