/* The expressions of a query. */
#pragma once

#include "carbonlake/query.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_op {
  CL_OP_AND,
  CL_OP_OR,
  CL_OP_NOT,
  CL_OP_IS_NULL,
  CL_OP_EQUAL,
  CL_OP_LESS,
  CL_OP_ADD,
  CL_OP_SUBTRACT,
  CL_OP_MULTIPLY,
  CL_OP_DIVIDE,
  CL_OP_MODULO,
  CL_OP_CASE /* Conditions and results in turn, and last the result for all other rows. */
} cl_op;

typedef enum cl_time_unit {
  CL_SECOND,
  CL_MINUTE,
  CL_HOUR,
  CL_DAY,
  CL_WEEK,
  CL_MONTH,
  CL_QUARTER,
  CL_YEAR
} cl_time_unit;

/*
 * An end of a range, or an item of a list. For both integer kinds it is in `value.int128`, at the
 * input's scale, and need not fit the input's type.
 */
typedef struct cl_bound {
  cl_value value;
  bool inclusive;
} cl_bound;

cl_status cl_expr_constant(cl_query* query, const cl_type* type, const cl_value* value,
                           const cl_expr** out);
cl_status cl_expr_call(cl_query* query, cl_op op, const cl_expr* const* args, int num_args,
                       const cl_expr** out);
/* A NULL end sets no limit. */
cl_status cl_expr_range(cl_query* query, const cl_expr* input, const cl_bound* low,
                        const cl_bound* high, const cl_expr** out);
cl_status cl_expr_in(cl_query* query, const cl_expr* input, const cl_bound* items, int num_items,
                     const cl_expr** out);
cl_status cl_expr_like(cl_query* query, const cl_expr* input, cl_bytes pattern,
                       const cl_expr** out);
/* A decimal of precision 0 stands for one that holds the input. */
cl_status cl_expr_cast(cl_query* query, const cl_expr* input, const cl_type* type,
                       const cl_expr** out);
/* date_trunc, or with `extract` that. */
cl_status cl_expr_time_part(cl_query* query, const cl_expr* input, cl_time_unit unit, bool extract,
                            const cl_expr** out);

/* Without children. */
cl_type cl_expr_type(const cl_expr* expr);
/* Whether some value could make it raise an error. */
bool cl_expr_fallible(const cl_expr* expr);

#ifdef __cplusplus
}
#endif
