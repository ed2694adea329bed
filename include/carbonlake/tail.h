/* The rows of a streaming table that the host stores, as strings of bytes, until they reach files.
 */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A stored row has a value for each of the host's columns, which keep their places for good. So it
 * can still be read after columns are added, dropped or renamed.
 */
typedef struct cl_tail_format {
  int num_columns;
  const int* fields; /* For each column, its field or -1. */
  int num_fields;
  const uint8_t* kinds; /* The cl_kind of each field. */
} cl_tail_format;

/* The most that cl_tail_encode() writes for a row, which has a value for each field. */
size_t cl_tail_max_size(const cl_tail_format* format, const cl_value* row);

/* Returns the number of bytes written. */
size_t cl_tail_encode(const cl_tail_format* format, const cl_value* row, char* out);

/* Sets a value for each field. Bytes point into `stored`. */
cl_status cl_tail_decode(const cl_tail_format* format, cl_bytes stored, cl_value* row);

/*
 * Gathers stored rows for a source, in ascending order of their positions. The same rows make the
 * same blocklets in every process, so that processes can share a scan.
 */
typedef struct cl_tail cl_tail;

/*
 * Rows before position `settled` are cached under `table`. The caller vouches that all readers who
 * name the same `generation` find the same rows there. Zero `settled` neither uses nor fills it.
 */
cl_status cl_tail_open(const cl_tail_format* format, const char* table, const char* generation,
                       int64_t settled, cl_tail** out);
void cl_tail_free(cl_tail* tail);

/* The rows before this position came from the cache. */
int64_t cl_tail_first_wanted(const cl_tail* tail);

/* Copies a row. Queries report it as a pending row with arrival number `id`. */
cl_status cl_tail_append(cl_tail* tail, int64_t position, uint64_t id, cl_bytes stored);

/* Call it once, last. The rows outlive `tail`. */
cl_status cl_source_add_tail(cl_source* source, cl_tail* tail);

#ifdef __cplusplus
}
#endif
