/*
 * Hash joins. A query's table is the probe side, and each build side is complete before the query
 * is told of it. Its keys then also prune the table.
 */
#pragma once

#include "carbonlake/query.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The probe side is the left one. The last two return only the build side's rows. */
typedef enum cl_join_kind {
  CL_JOIN_INNER,
  CL_JOIN_LEFT,
  CL_JOIN_SEMI,
  CL_JOIN_ANTI,
  CL_JOIN_RIGHT,
  CL_JOIN_FULL,
  CL_JOIN_RIGHT_SEMI,
  CL_JOIN_RIGHT_ANTI
} cl_join_kind;

/* A build side. Several queries may use it, one after another, and keep what they need of it. */
typedef struct cl_build cl_build;

void cl_build_free(cl_build* build);

/* For the host's rows. `types` has the keys', which are those of the probe side, and then the rest.
 */
cl_status cl_build_create(cl_join_kind kind, const cl_type* types, int num_keys, int num_columns,
                          cl_build** out);
cl_status cl_build_add_row(cl_build* build, const cl_value* values);
cl_status cl_build_finish(cl_build* build);

/* A build side that is a query, described but not started. */
typedef struct cl_build_query {
  cl_query* query;
  const cl_source* source;
  bool count_pages;
  const cl_expr* const* values; /* The keys, and then the columns. */
  int num_keys;
  int num_columns;
} cl_build_query;

/* The query that will take a build side next. */
typedef struct cl_probe_query {
  const cl_query* query;
  const cl_expr* const* keys; /* Each is comparable with the build side's. */
  /* If given, only this query may use the build side, which it may then read bucket by bucket. */
  const cl_source* source;
} cl_probe_query;

/* Runs `input`, which afterwards can only be counted and freed. */
cl_status cl_build_run(cl_join_kind kind, const cl_build_query* input, const cl_probe_query* probe,
                       cl_build** out);

/*
 * Joins the query's rows so far with `build`, and sets `columns` to the build side's. Up to
 * `max_listed_keys` keys prune the table as a list, and more as a range.
 */
cl_status cl_query_join(cl_query* query, const cl_build* build, const cl_expr* const* keys,
                        uint64_t max_listed_keys, const cl_expr** columns);

/* For the latest join: a further condition for a match, and one for the rows that it returns. */
cl_status cl_query_join_condition(cl_query* query, const cl_expr* condition);
cl_status cl_query_join_filter(cl_query* query, const cl_expr* condition);

/* For a query with joins: a column that has the ids of its table's rows. */
cl_status cl_query_row_ids(cl_query* query, const cl_expr** out);

/*
 * A query with joins has to declare each column that it returns or aggregates. Without keys and
 * aggregates, these are its outputs.
 */
cl_status cl_query_keep(cl_query* query, const cl_expr* column, int* output);

typedef struct cl_join_counters {
  uint64_t build_rows;
  uint64_t memory_bytes; /* The most that a table took. */
  uint64_t spilled_bytes;
  uint64_t bucket_rounds;
  uint64_t rows_in;
  uint64_t rows_out;
  uint64_t shared_tasks; /* Slices of work that keys with many matches gave to other threads. */
  uint64_t listed_keys;  /* These two pruned the probe side. */
  uint64_t key_ranges;
} cl_join_counters;

/* Adds what the build side and its joins have done so far to `total`. */
void cl_build_count(const cl_build* build, cl_join_counters* total);

/* The number of outputs of a query with keys or aggregates, before it is started. */
int cl_query_num_group_outputs(const cl_query* query);

/*
 * Runs a started query to its end, and keeps the groups for cl_query_seek(). If they are none, or
 * too many for memory, `kept` is false, and the query can only be counted and freed.
 */
cl_status cl_query_keep_groups(cl_query* query, int num_keys, int num_outputs, bool* kept);

/* Makes the group with these keys, if there is one, the only batch to come. It has no key outputs.
 */
cl_status cl_query_seek(cl_query* query, const cl_value* keys, bool* found);

#ifdef __cplusplus
}
#endif
