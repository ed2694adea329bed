/*
 * Queries over a source. A query is described first, and then started and read batch by batch.
 * Describing needs no source, so a planner can learn what the core computes: whatever it cannot
 * compute exactly gives CL_UNSUPPORTED, and leaves the query usable.
 */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cl_query cl_query;

/* An expression, which lasts as long as its query. */
typedef struct cl_expr cl_expr;

/* Off makes later queries ignore sort keys, value indexes and column groups. Bounds still prune. */
void cl_set_indexes(bool enabled);

cl_status cl_query_create(cl_query** out);
void cl_query_free(cl_query* query);

/*
 * Adds a column to read, as `type`. Columns are numbered from 0 in the order of these calls.
 * A struct's field with an empty physical name and no ID is not wanted, and may read as NULL.
 */
cl_status cl_query_column(cl_query* query, int field, const cl_type* type, const cl_expr** out);

/* Keeps only the rows that pass this and every earlier filter. */
cl_status cl_query_filter(cl_query* query, const cl_expr* condition);

/* Says that the caller will ask for all rows of this output, so that threads may read it ahead. */
cl_status cl_query_will_read(cl_query* query, int output);

/* Lives in memory that processes share. Zero it before any of them starts, and to scan again. */
typedef struct cl_shared_scan {
  uint64_t next __attribute__((aligned(8)));
} cl_shared_scan;

/*
 * Divides a query for rows among all that are given `shared`, which must have the same source and
 * filters. Each row goes to one of them, and their counters add up. `shared` outlives the query.
 */
void cl_query_share(cl_query* query, cl_shared_scan* shared);

/* Keeps each block of neighbouring rows, and each row of a kept block, with these chances. */
void cl_query_sample(cl_query* query, double batch_fraction, double row_fraction, uint64_t seed);

typedef struct cl_sort_key {
  int output;
  bool descending;
  bool nulls_first;
} cl_sort_key;

/*
 * Lets the query leave out any group, or row, that `limit` others precede; ties stay. It does not
 * sort. Strings order by their bytes. For rows the keys are scalar columns, and may be just the
 * first of the caller's keys; the caller must not filter the rows further.
 */
cl_status cl_query_top(cl_query* query, const cl_sort_key* keys, int num_keys, uint64_t limit);

/* The query keeps what it needs of `source`. Counting skipped pages takes a little time. */
cl_status cl_query_start(cl_query* query, const cl_source* source, bool count_pages);

/*
 * For a query for rows, before its first batch: takes out of the scan the committed files in which
 * the log proves that every row passes, and gives their numbers, as in row ids. None is opened.
 * The array lasts as long as the query.
 */
cl_status cl_query_take_whole_files(cl_query* query, const uint64_t** files, size_t* num_files);

/*
 * For a started query for rows, instead of cl_query_next(): makes the committed rows with the first
 * `num_rows` of these ids the present batch, deleted or not, and whatever the filters say. It takes
 * the first id, and those after it that ascend within its blocklet; none if there is no such row.
 */
cl_status cl_query_fetch(cl_query* query, const int64_t* row_ids, uint32_t num_ids,
                         uint32_t* num_rows);

/* Moves to the next batch, which has no rows at the end. After a failure, free the query. */
cl_status cl_query_next(cl_query* query, uint32_t* num_rows);

/* One output of the present batch. */
typedef struct cl_vector {
  const void* values; /* For cl_vector_value(). */
  /* If not NULL, a code for each row. Under one dictionary id, equal codes mean equal values. */
  const uint32_t* codes;
  uint64_t dictionary_id;
  uint32_t dictionary_size;
} cl_vector;

/* A column is read only if it is asked for. The result lasts until the next batch. */
cl_status cl_query_output(cl_query* query, int output, cl_vector* out);
void cl_vector_value(const cl_vector* vector, uint32_t row, cl_value* out);

/* Blocklets and pages are those of the files that were read; pages, of the query's columns. */
typedef struct cl_counters {
  uint64_t files_read;
  uint64_t files_skipped;
  uint64_t blocklets_read;
  uint64_t blocklets_skipped;
  uint64_t pages_read;
  uint64_t pages_skipped;
  uint64_t pages_cached;
  uint64_t bytes_read;
  uint64_t index_lookups;     /* Searches of an inverted or key index. */
  uint64_t index_rows;        /* The rows that they chose. */
  uint64_t column_group_rows; /* Rows read from row-major copies. */
  uint64_t files_summarized;  /* Answered by their statistics. */
  uint64_t files_preaggregated;
  uint64_t spilled_bytes;
  uint64_t store_requests; /* To an object store, for data files and deletion vectors. */
  uint64_t store_bytes;
  uint64_t store_cache_hits; /* Blocks read from the disk cache. */
} cl_counters;

/* Adds what the query has done so far to `total`. */
void cl_query_count(const cl_query* query, cl_counters* total);

#ifdef __cplusplus
}
#endif
