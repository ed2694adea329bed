/* Tests rows against the constraints of a Delta table. */
#pragma once

#include "carbonlake/change.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cl_rule_test cl_rule_test;

/*
 * Copies what it needs. Gives CL_UNSUPPORTED, naming the rule and its feature, unless the
 * expression certainly means here what it does in Spark.
 */
cl_status cl_rule_test_create(const cl_schema* schema, const cl_rule* rule, cl_rule_test** out);
void cl_rule_test_free(cl_rule_test* test);

/* `row` has a value for each field. */
cl_status cl_rule_test_row(const cl_rule_test* test, const cl_value* row, bool* holds);

/* Whether two versions are of one table, with the same columns, partitioning and constraints. */
cl_status cl_snapshot_same_rules(const cl_snapshot* a, const cl_snapshot* b, bool* out);

#ifdef __cplusplus
}
#endif
