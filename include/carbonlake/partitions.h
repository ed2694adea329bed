/* The partitions that a table's data files belong to. */
#pragma once

#include "carbonlake/base.h"
#include "carbonlake/write.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cl_partitions cl_partitions;

typedef struct cl_partition {
  const cl_value* values; /* One for each partition field, in the table's type. */
  int64_t num_files;
  int64_t num_rows; /* Without the deleted ones. */
  int64_t num_deleted_rows;
  int64_t size_bytes;
} cl_partition;

/*
 * Sums up the source's files. `fields` are the partition fields, in the schema's order, and last as
 * long as the handle. Without any, all files are one partition.
 */
cl_status cl_source_partitions(const cl_source* source, cl_partitions** out, cl_field_list* fields);
void cl_partitions_free(cl_partitions* partitions);

/* Goes by ascending values, with NULL last. The result lasts until the next call. */
bool cl_partitions_next(cl_partitions* partitions, cl_partition* out);

#ifdef __cplusplus
}
#endif
