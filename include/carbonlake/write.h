/* A transaction's pending rows, and the data files that they become. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_sort_scope { CL_SORT_GLOBAL, CL_SORT_LOCAL, CL_SORT_NONE } cl_sort_scope;
typedef enum cl_compression { CL_ZSTD, CL_SNAPPY, CL_UNCOMPRESSED } cl_compression;

/* Indexes of scalar fields. */
typedef struct cl_field_list {
  int count;
  const int* fields;
} cl_field_list;

typedef struct cl_write_options {
  const char* location;    /* The table's folder, absolute. */
  const char* file_prefix; /* Starts each data file's name; carries the full transaction id. */
  int num_sort_columns;
  const int* sort_columns; /* Indexes of scalar fields. */
  cl_sort_scope sort_scope;
  cl_compression compression;
  uint32_t blocklet_rows;
  uint64_t file_size_bytes;
  cl_field_list index_columns;
  int num_column_groups;
  const cl_field_list* column_groups; /* No field is in two. */
  bool deletion_vectors;              /* Otherwise deleting rows rewrites their files. */
  cl_field_list partition_columns;    /* A file holds one combination of these, and one bucket. */
  cl_field_list bucket_columns;
  uint32_t num_buckets; /* 0 unless there are bucket columns. */
} cl_write_options;

/* The arrival numbers from `begin` up to, and without, `end`. */
typedef struct cl_row_range {
  uint64_t begin;
  uint64_t end;
} cl_row_range;

/* A finished data file, with what its add action needs. */
typedef struct cl_data_file {
  const char* path; /* Relative to the location, not URI-encoded. */
  uint64_t size_bytes;
  uint64_t num_rows;
  int64_t modified_millis;
  const char* stats_json;
  int num_tags;
  const char* const* tags; /* Name and value in turn. */
  int num_partition_values;
  const char* const* partition_values; /* Physical name and value in turn. A value may be NULL. */
} cl_data_file;

/*
 * The rows that one transaction has added to one table. Each gets an arrival number, counted from
 * 0 and never reused. A call that fails, or is cancelled, loses no row that was appended before it.
 */
typedef struct cl_pending cl_pending;

cl_status cl_pending_create(const cl_schema* schema, const cl_write_options* options,
                            cl_pending** out);

/*
 * The same, but far cheaper, for the schema and the options that `model` was made with. Only the
 * location and the prefix may differ.
 */
cl_status cl_pending_create_like(const cl_pending* model, const cl_write_options* options,
                                 cl_pending** out);

/* Deletes every file that it wrote, unless cl_pending_keep_files() was called. */
void cl_pending_free(cl_pending* pending);

/* The arrival number that the next row will get. */
uint64_t cl_pending_next_arrival(const cl_pending* pending);

/* Copies one row, which has a value for each field. Spills when memory is short. */
cl_status cl_pending_append(cl_pending* pending, const cl_value* row);

/* Discards the rows from arrival number `first` on, for a savepoint's rollback. Cannot fail. */
void cl_pending_discard_from(cl_pending* pending, uint64_t first);

/* For the commit: discards every row that is not in `kept`, which is sorted. */
cl_status cl_pending_keep_only(cl_pending* pending, const cl_row_range* kept, int num_ranges);

/* Sets a value for each field. Bytes last until the next call on `pending`. */
cl_status cl_pending_fetch(cl_pending* pending, uint64_t arrival, cl_value* row);

/*
 * Adds the rows in `visible`, which is sorted, to a source. They stay readable through it whatever
 * happens to `pending` afterwards.
 */
cl_status cl_source_add_pending(cl_source* source, cl_pending* pending, const cl_row_range* visible,
                                int num_ranges);

/*
 * Marks the end of a bulk load. If the rows are many, sorts them into data files now, where a
 * statement's timeout still applies; a few rows wait for company. All can still be read, fetched
 * and discarded.
 */
cl_status cl_pending_end_load(cl_pending* pending);

/* Puts every row that is not discarded in a synced data file. The list lasts as `pending` does. */
cl_status cl_pending_finish(cl_pending* pending, const cl_data_file** files, int* num_files);

/* Leaves the finished files in place, because their commit has happened or may have. */
void cl_pending_keep_files(cl_pending* pending);

#ifdef __cplusplus
}
#endif
