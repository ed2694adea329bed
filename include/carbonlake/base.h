/* Errors, settings, types and values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_status {
  CL_OK,
  CL_INTERNAL,
  CL_CANCELLED,
  CL_OUT_OF_MEMORY,
  CL_IO,
  CL_DISK_FULL,
  CL_NOT_FOUND,
  CL_ALREADY_EXISTS,
  CL_PERMISSION_DENIED,
  CL_CORRUPT,
  CL_UNSUPPORTED,
  CL_INVALID_ARGUMENT,
  CL_TYPE_MISMATCH,
  CL_LIMIT_EXCEEDED,
  CL_CONFLICT,
  CL_NUMERIC_OUT_OF_RANGE,
  CL_DATETIME_OUT_OF_RANGE,
  CL_DIVISION_BY_ZERO,
  CL_INVALID_ESCAPE,
  CL_SUBSTRING,
  CL_INVALID_TEXT,
  CL_CONFIGURATION_LIMIT
} cl_status;

/* Detail and hint may be empty. Any of them may quote bytes from a file, valid UTF-8 or not. */
typedef struct cl_error {
  char message[1024];
  char detail[1024];
  char hint[512];
} cl_error;

/* Describes the latest call that failed. */
const cl_error* cl_last_error(void);

/* The next warning that a call left, or NULL. Valid until the next call of this function. */
const char* cl_next_warning(void);

void cl_set_max_threads(int count);
void cl_set_memory_limit(size_t limit_bytes);
/* Off makes every SIMD kernel take its portable path. */
void cl_set_simd(bool enabled);
/* `requested` is called from any thread, and may only read flags. */
void cl_set_cancel_check(bool (*requested)(void));

/* Dates count days, and timestamps microseconds, from 1970. */
typedef enum cl_type_id {
  CL_BOOL,
  CL_INT8,
  CL_INT16,
  CL_INT32,
  CL_INT64,
  CL_UINT64,
  CL_FLOAT,
  CL_DOUBLE,
  CL_DECIMAL,
  CL_DATE,
  CL_TIME,
  CL_TIMESTAMP,
  CL_TIMESTAMP_NTZ,
  CL_STRING,
  CL_BINARY,
  CL_UUID,
  CL_JSON,
  CL_VARIANT, /* Delivered as JSON text. */
  CL_LIST,    /* Nested values are packed bytes, as core/base/packed.h lays out. */
  CL_MAP,
  CL_STRUCT
} cl_type_id;

typedef struct cl_type {
  cl_type_id id;
  int precision;
  int scale;
  int num_children;
  const struct cl_field* children;
} cl_type;

typedef struct cl_field {
  const char* name;
  cl_type type;
  bool nullable;
  const char* physical_name; /* NULL on input means `name`. */
  int32_t field_id;          /* -1 for none. */
  const char* pg_type;       /* NULL unless a PostgreSQL type is recorded. */
} cl_field;

typedef struct cl_schema {
  int num_fields;
  const cl_field* fields;
} cl_schema;

/* How values are held. Floats are doubles; uint64 and decimals over 18 digits take 128 bits. */
typedef enum cl_kind { CL_KIND_INT64, CL_KIND_INT128, CL_KIND_DOUBLE, CL_KIND_BYTES } cl_kind;

cl_kind cl_type_kind(const cl_type* type);
/* Whether scalar type `to` holds every value of scalar type `from`, exactly. */
bool cl_type_widens(const cl_type* from, const cl_type* to);
/* Writes Delta's spelling of the type, cut to fit. */
void cl_type_name(const cl_type* type, char* out, size_t size_bytes);

typedef struct cl_bytes {
  size_t size;
  const char* data;
} cl_bytes;

/* Eight-byte alignment lets the value live in the host's memory. */
typedef __int128 cl_int128 __attribute__((aligned(8)));

/* One value, in the member that its type's kind selects. */
typedef struct cl_value {
  union {
    int64_t int64;
    cl_int128 int128;
    double real;
    cl_bytes bytes;
  };
  bool is_null;
} cl_value;

/* A table as one snapshot sees it: what a query reads. Made by cl_source_create(). */
typedef struct cl_source cl_source;

#ifdef __cplusplus
}
#endif
