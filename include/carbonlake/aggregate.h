/* The keys and aggregates of a query. */
#pragma once

#include "carbonlake/query.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_aggregate { CL_COUNT, CL_COUNT_DISTINCT, CL_SUM, CL_MIN, CL_MAX } cl_aggregate;

/*
 * A query with a key or an aggregate has those as its outputs. Any other has its columns, and after
 * them the rows' ids. Add every key before the first aggregate.
 */
cl_status cl_query_group_by(cl_query* query, const cl_expr* key, int* output);

/*
 * `input` is NULL for count(*). A sum of exact numbers is a decimal, or, if that could overflow,
 * its digits as a string, with no point.
 */
cl_status cl_query_aggregate(cl_query* query, cl_aggregate function, const cl_expr* input,
                             int* output, cl_type* type);

#ifdef __cplusplus
}
#endif
