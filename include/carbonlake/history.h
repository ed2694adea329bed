/*
 * Past versions of Delta tables. In each call `current` is the newest version that the caller may
 * see, and `past` is that or an earlier one of the same table.
 */
#pragma once

#include "carbonlake/table.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The commits up to a version that are still in a table's log. */
typedef struct cl_history cl_history;

/* `actions`, unless NULL, are those of `current`, which then need not be in the log yet. */
cl_status cl_history_open(const cl_snapshot* current, const cl_bytes* actions, cl_history** out);
void cl_history_free(cl_history* history);

/* A string is NULL if the commit does not say. */
typedef struct cl_history_entry {
  int64_t version;
  int64_t committed_millis;
  const char* operation;
  const char* user_name;
  const char* parameters_json;
  const char* metrics_json;
} cl_history_entry;

int64_t cl_history_size(const cl_history* history);

/* Entry `index`, counted from the oldest. Its strings last until the next call on `history`. */
cl_status cl_history_read(cl_history* history, int64_t index, cl_history_entry* out);

/*
 * The newest version that was committed by a time. Fails if that time is yet to come, or is before
 * the oldest version left.
 */
cl_status cl_history_find(cl_history* history, int64_t micros, int64_t* version);

/* Fails, naming the oldest version left, if a sample of its files shows that `past` is gone. */
cl_status cl_snapshot_check_not_vacuumed(const cl_snapshot* past, const cl_snapshot* current);

/*
 * The rows of `past` in the columns of `current`. Those added since are NULL. Gives
 * CL_TYPE_MISMATCH, naming the column, if one has changed its type.
 */
cl_status cl_snapshot_align(const cl_snapshot* past, const cl_snapshot* current, cl_snapshot** out);

/*
 * Fails unless the files of `past`, as it was opened, can be those of the next version: all must
 * exist, and suit the partitioning and the constraints of `current`. For a native table, the caller
 * checks the rows against the NOT NULL of its columns.
 */
cl_status cl_snapshot_check_restorable(const cl_snapshot* past, const cl_snapshot* current);

/*
 * The rows that only `before` has, and those that only `after` has, with equal rows counted. The
 * two have one schema, of which `fields` are compared. Reads only the files that differ.
 */
cl_status cl_snapshot_difference(const cl_snapshot* before, const cl_snapshot* after,
                                 const int* fields, int num_fields, cl_snapshot** deleted,
                                 cl_snapshot** inserted);

#ifdef __cplusplus
}
#endif
