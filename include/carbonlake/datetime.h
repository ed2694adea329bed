/* Expressions on dates and timestamps. A `zone` applies to a timestamp with a time zone. */
#pragma once

#include "carbonlake/query.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Three cycles of 400 years from the year 1303, in seconds from 1970. The outer ones repeat. */
#define CL_ZONE_FIRST_SECOND (-21037968000LL)
#define CL_ZONE_LAST_SECOND 16830374400LL

typedef struct cl_zone_change {
  int64_t at_seconds;
  int32_t offset_seconds; /* East of Greenwich. */
} cl_zone_change;

/* It lasts as long as the process. */
typedef struct cl_time_zone cl_time_zone;

/* Takes the offset at CL_ZONE_FIRST_SECOND, and then each change up to CL_ZONE_LAST_SECOND. */
cl_status cl_time_zone_create(const cl_zone_change* changes, int num_changes,
                              const cl_time_zone** out);

typedef enum cl_time_unit {
  CL_MICROSECOND,
  CL_MILLISECOND,
  CL_SECOND,
  CL_MINUTE,
  CL_HOUR,
  CL_DAY,
  CL_WEEK,
  CL_MONTH,
  CL_QUARTER,
  CL_YEAR,
  CL_DECADE,
  CL_CENTURY,
  CL_MILLENNIUM,
  CL_ISO_YEAR,
  CL_DAY_OF_WEEK,
  CL_ISO_DAY_OF_WEEK,
  CL_DAY_OF_YEAR,
  CL_EPOCH
} cl_time_unit;

typedef enum cl_time_function { CL_DATE_TRUNC, CL_EXTRACT, CL_DATE_PART } cl_time_function;

cl_status cl_expr_time_part(cl_query* query, cl_time_function function, cl_time_unit unit,
                            const cl_expr* input, const cl_time_zone* zone, const cl_expr** out);

/* AT TIME ZONE, which turns either kind of timestamp into the other. */
cl_status cl_expr_at_zone(cl_query* query, const cl_expr* timestamp, const cl_time_zone* zone,
                          const cl_expr** out);

typedef struct cl_interval {
  int64_t months;
  int64_t days;
  int64_t micros;
} cl_interval;

/* `count` is NULL, or an integer to multiply the interval by. */
cl_status cl_expr_add_interval(cl_query* query, const cl_expr* timestamp, bool subtract,
                               cl_interval interval, const cl_expr* count, const cl_time_zone* zone,
                               const cl_expr** out);

/* to_char, which refuses all but the usual patterns. */
cl_status cl_expr_format_time(cl_query* query, const cl_expr* timestamp, cl_bytes pattern,
                              const cl_time_zone* zone, const cl_expr** out);

/* date_bin. The stride is positive. */
cl_status cl_expr_bin(cl_query* query, const cl_expr* timestamp, int64_t stride_micros,
                      int64_t origin_micros, const cl_expr** out);

#ifdef __cplusplus
}
#endif
