/* Snapshots of tables, and the Delta log. */
#pragma once

#include "carbonlake/base.h"
#include "carbonlake/write.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One version of a table. Immutable, and cheap to open again while it is cached. */
typedef struct cl_snapshot cl_snapshot;

typedef struct cl_snapshot_info {
  int64_t version;  /* -1 for plain Parquet. */
  int64_t num_rows; /* Without deleted rows. */
  bool num_rows_exact;
  int64_t num_files;
  int64_t size_bytes;
} cl_snapshot_info;

/*
 * Opens a Delta table, or a Parquet file, folder or glob, as it is now. `version` is -1 for the
 * newest.
 */
cl_status cl_snapshot_open(const char* location, int64_t version, cl_snapshot** out);

/* Another handle on the same snapshot. */
cl_status cl_snapshot_copy(const cl_snapshot* snapshot, cl_snapshot** out);

/* The same version, with its files reached through `key`, another key of the same table. */
cl_status cl_snapshot_copy_to(const cl_snapshot* snapshot, const char* key, cl_snapshot** out);

/* Whether a Delta table's data files and deletion vectors could all be read by a confined key. */
cl_status cl_snapshot_is_contained(const cl_snapshot* snapshot, bool* out);

void cl_snapshot_free(cl_snapshot* snapshot);

/* Lasts as long as the handle. Includes partition columns. */
const cl_schema* cl_snapshot_schema(const cl_snapshot* snapshot);
cl_status cl_snapshot_describe(const cl_snapshot* snapshot, cl_snapshot_info* out);

/*
 * The path of file `index`, as row ids count them, and its physical rows or -1. The path lasts
 * until the next call of this function on the handle.
 */
cl_status cl_snapshot_file(cl_snapshot* snapshot, int64_t index, const char** path,
                           int64_t* num_rows);

/* Whether a row id of a Delta table names a row that exists and is not deleted. */
cl_status cl_snapshot_has_row(const cl_snapshot* snapshot, int64_t row_id, bool* live);

/* Holds the snapshot's files; or none, if `snapshot` is NULL, and then takes `schema`. */
cl_status cl_source_create(const cl_snapshot* snapshot, const cl_schema* schema, cl_source** out);
void cl_source_free(cl_source* source);

/*
 * Native tables keep their commits in PostgreSQL, which hands them over as text.
 *
 * Sets `out` to the newest cached snapshot of the table that is not after `version`, or to NULL.
 */
cl_status cl_snapshot_cached(const char* table_uuid, const char* location, int64_t version,
                             cl_snapshot** out);

/*
 * Applies committed versions, in order, to `base`, which is NULL when the first is version 0.
 * Caches the result.
 */
cl_status cl_snapshot_advance(const char* table_uuid, const char* location, const cl_snapshot* base,
                              const cl_bytes* commits, int num_commits, cl_snapshot** out);

/*
 * Puts a version in the table's _delta_log, durably. Succeeds if it is there with the same bytes,
 * and gives CL_CONFLICT if it is there with others. Ignores cancellation.
 */
cl_status cl_log_publish(const char* location, int64_t version, cl_bytes actions);

/* Whether a version is in the table's _delta_log. */
cl_status cl_log_has_version(const char* location, int64_t version, bool* out);

/* Whether the folder has a _delta_log with any commit or checkpoint. */
cl_status cl_log_exists(const char* location, bool* out);

/* Gives a Parquet folder a Delta log. `schema` is NULL unless the folder has no file to tell it. */
cl_status cl_convert(const char* location, const cl_schema* schema, const char* user_name,
                     int64_t* num_files);

/* The names of the tables directly in a folder. They last until the next call of this function. */
cl_status cl_list_tables(const char* folder, const char* const** names, int* num_names);

#ifdef __cplusplus
}
#endif
