/* What a table's data files hold, and what is wrong with them. */
#pragma once

#include "carbonlake/base.h"
#include "carbonlake/write.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fields count those of the source's schema. Columns that it lacks are left out. */
typedef struct cl_file_details {
  const char* path;
  int64_t size_bytes;
  int64_t num_rows; /* With the deleted ones. */
  int64_t num_deleted_rows;
  int num_blocklets;
  cl_field_list sort_columns;
  cl_field_list inverted_indexes;
  cl_field_list key_indexes;
  int num_column_groups;
  const cl_field_list* column_groups;
  int64_t index_bytes; /* Of the inverted and key indexes. */
  int64_t column_group_bytes;
} cl_file_details;

typedef struct cl_file_faults {
  const char* path; /* NULL if the file is missing and no commit names it. */
  int num_faults;
  const char* const* faults;
} cl_file_faults;

/* The files that a query of the source would read, if it skipped none. */
int64_t cl_source_num_files(const cl_source* source);

/* For both, the result lasts until the function is next called. */
cl_status cl_source_describe_file(const cl_source* source, int64_t index, cl_file_details* out);

/* Reads the whole file. Clear the cache first, as what it holds could hide damage. */
cl_status cl_source_verify_file(const cl_source* source, int64_t index, cl_file_faults* out);

void cl_clear_cache(void);

#ifdef __cplusplus
}
#endif
