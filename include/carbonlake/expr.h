/* The expressions of a query. */
#pragma once

#include "carbonlake/datetime.h"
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
  CL_OP_CASE, /* Conditions and results in turn, and last the result for all other rows. */
  /* The rest take the operands of the SQL function, unless a comment says otherwise. */
  CL_OP_COALESCE,
  CL_OP_GREATEST,
  CL_OP_LEAST,
  CL_OP_ABS,
  CL_OP_SIGN,
  CL_OP_ROUND,
  CL_OP_TRUNC,
  CL_OP_FLOOR,
  CL_OP_CEIL,
  CL_OP_MIDNIGHT, /* A date as a timestamp to compare with: being too late for one is no error. */
  CL_OP_LENGTH,
  CL_OP_OCTET_LENGTH,
  CL_OP_SUBSTRING,
  CL_OP_LEFT,
  CL_OP_RIGHT,
  CL_OP_LTRIM, /* This, rtrim, lpad and rpad need their optional operand. */
  CL_OP_RTRIM,
  CL_OP_TRIM_PADDING, /* Drops the spaces that end a char(n). */
  CL_OP_LPAD,
  CL_OP_RPAD,
  CL_OP_STRPOS,
  CL_OP_REPLACE,
  CL_OP_CONCAT, /* The || operator. */
  CL_OP_SPLIT_PART
} cl_op;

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

/* `extended` allows underscores, and the prefixes 0x, 0o and 0b. */
cl_status cl_expr_parse_integer(cl_query* query, const cl_expr* text, const cl_type* type,
                                bool extended, const cl_expr** out);

/*
 * Writes text, which need not be valid UTF-8, in one case. Returns the size of the whole result,
 * even if that exceeds `capacity`, or -1 on failure. Called on any thread.
 */
typedef int64_t (*cl_convert_case)(const void* context, cl_bytes text, char* out, size_t capacity);

/* lower or upper under a collation. `context` outlives the query. */
typedef struct cl_letter_case {
  bool upper;
  const char* name;        /* Differs if the rules do. */
  bool plain_ascii;        /* Text that is all ASCII changes as in English. */
  cl_convert_case convert; /* NULL if only ASCII letters change. */
  const void* context;
} cl_letter_case;

cl_status cl_expr_change_case(cl_query* query, const cl_expr* input,
                              const cl_letter_case* letter_case, const cl_expr** out);

/*
 * A decimal expression may have up to 75 digits, and PostgreSQL may show fewer digits after the
 * point than its scale. Then it cannot leave the core whole, but these parts can be summed.
 */
typedef struct cl_numeric_parts {
  const cl_expr* low;           /* Counts the number's last digit. */
  const cl_expr* high;          /* Counts 2^126 of those. NULL if there are at most 38 digits. */
  const cl_expr* display_scale; /* NULL if it is the same for every row. */
} cl_numeric_parts;

cl_status cl_expr_numeric_parts(cl_query* query, const cl_expr* number, cl_numeric_parts* out);

/* Without children. */
cl_type cl_expr_type(const cl_expr* expr);
/* Whether some value could make it raise an error. */
bool cl_expr_fallible(const cl_expr* expr);
bool cl_expr_scale_varies(const cl_expr* expr);
/* The nodes that a row passes through, with repeats. Each takes a batch's memory on every thread.
 */
double cl_expr_size(const cl_expr* expr);

#ifdef __cplusplus
}
#endif
