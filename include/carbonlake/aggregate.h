/* The keys and aggregates of a query. */
#pragma once

#include "carbonlake/query.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A query with a key or an aggregate has those as its outputs. Any other has its columns, and after
 * them the rows' ids. Add every key, then any grouping sets, and then the aggregates.
 */
cl_status cl_query_group_by(cl_query* query, const cl_expr* key, int* output);

/* In a set, bit i stands for key i, and the other keys are NULL. `output` indexes `sets`. */
cl_status cl_query_grouping_sets(cl_query* query, const uint64_t* sets, int num_sets, int* output);

typedef enum cl_aggregate_function {
  CL_COUNT,
  CL_SUM,
  CL_MIN,
  CL_MAX,
  CL_SQUARES /* Of exact numbers, the sum of their squares. Of floats, that of their deviations'. */
} cl_aggregate_function;

typedef struct cl_aggregate {
  cl_aggregate_function function;
  const cl_expr* input; /* NULL for count(*). */
  bool distinct;
  const char* locale; /* The C library's, to order text by. NULL means by bytes. */
} cl_aggregate;

/*
 * A sum of integers of up to 32 bits is a 64-bit one. Any other exact sum is a decimal or, if that
 * could overflow, binary: its unscaled value, little-endian, in two's complement.
 */
cl_status cl_query_aggregate(cl_query* query, const cl_aggregate* aggregate, int* output,
                             cl_type* type);

/* A group's value of an output. Expressions on groups are made of these and of constants. */
cl_status cl_query_group_column(cl_query* query, int output, const cl_expr** out);

#define CL_ESTIMATE_ERROR 1e-13

/*
 * The same, as a double with at most that relative error, for a sum divided by a count. `count` is
 * -1 for the sum alone.
 */
cl_status cl_query_group_estimate(cl_query* query, int sum, int count, const cl_expr** out);

/* Keeps only the groups that pass this and every earlier condition. */
cl_status cl_query_having(cl_query* query, const cl_expr* condition);

/*
 * Makes an expression on groups something that cl_query_top() can take as a key's output. A bare
 * estimate is treated as the exact value would be, and ends the order.
 */
cl_status cl_query_sort_value(cl_query* query, const cl_expr* value, int* output);

/*
 * Adds the rows of `part` to the groups of `query`. Both have just been started, and have keys and
 * aggregates of the same types. `part` can then only be counted and freed.
 */
cl_status cl_query_absorb(cl_query* query, cl_query* part);

/* What a query does about a data file that its pre-aggregate lacks. */
typedef enum cl_upkeep {
  CL_UPKEEP_READ_ONLY,    /* Scans it. */
  CL_UPKEEP_BUILD,        /* Makes and keeps its groups, or scans it if that fails. */
  CL_UPKEEP_BUILD_OR_FAIL /* Makes and keeps its groups. */
} cl_upkeep;

/*
 * Turns the keys and aggregates that were added so far into a pre-aggregate, which is kept in the
 * local `folder`. Add the query's own after this. It uses the pre-aggregate if that covers it.
 */
cl_status cl_query_preaggregate(cl_query* query, const char* folder, cl_upkeep upkeep);

/* Whether it does cover the query, and the files' statistics would not do as well. */
cl_status cl_query_gains_by_preaggregate(const cl_query* query, bool* gains);

#ifdef __cplusplus
}
#endif
