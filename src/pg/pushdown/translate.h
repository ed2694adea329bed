/*
 * What the files that translate expressions share. Every function that returns an expression
 * returns NULL if the core cannot compute it, or if it is given NULL for an operand.
 */
#pragma once

#include "pg/pushdown/builder.h"

#define MAX_DECIMAL_DIGITS 38

/* A call of a function, or of an operator's function. */
typedef struct SqlCall
{
	Oid function;
	List *args;
	Oid collation;
} SqlCall;

/* How to compute one of PostgreSQL's own functions. A list of these ends with InvalidOid. */
typedef struct Translation
{
	Oid function;
	const cl_expr *(*translate)(QueryBuilder *builder, const SqlCall *call, int variant);
	int variant;
} Translation;

extern const Translation number_functions[];
extern const Translation text_functions[];
extern const Translation like_functions[];
extern const Translation time_functions[];

/* expr.c */

/* As builder_expr(), but the result need not be fit to leave the core. */
extern const cl_expr *translate_expr(QueryBuilder *builder, Node *node);
/* As translate_expr(), sharing the result and its parts as builder_shared_expr() does. */
extern const cl_expr *translate_shared(QueryBuilder *builder, Node *node);
/* The column that `node` is, as it is stored, or NULL. */
extern const cl_expr *translate_stored(QueryBuilder *builder, Node *node);
extern bool is_scan_constant(const QueryBuilder *builder, Node *node);
/* The value of a Const that is not NULL. Otherwise refuses, saying `what` it is. */
extern bool read_literal(QueryBuilder *builder, Node *node, const char *what, Datum *value);

extern const cl_expr *make_call(QueryBuilder *builder, cl_op op, const cl_expr *const *args,
                                int num_args);
/* Applies the cl_op `op` to the call's arguments. */
extern const cl_expr *translate_plain_call(QueryBuilder *builder, const SqlCall *call, int op);

static inline const cl_expr *
translate_arg(QueryBuilder *builder, const SqlCall *call, int index)
{
	return translate_expr(builder, list_nth(call->args, index));
}

static inline const cl_expr *
negate_if(QueryBuilder *builder, bool negate, const cl_expr *expr)
{
	return negate ? builder_call(builder, CL_OP_NOT, expr, NULL) : expr;
}

/* conditional.c */

/* For connectives, tests for NULL and for truth, CASE and its kin. */
extern const cl_expr *translate_conditional(QueryBuilder *builder, Node *node);

/* compare.c */

/* False unless `name` is that of a comparison. */
extern bool is_comparison(const char *name);
extern const cl_expr *translate_comparison(QueryBuilder *builder, const OpExpr *op);
extern const cl_expr *translate_in_list(QueryBuilder *builder, const ScalarArrayOpExpr *op);

/* like.c */

/* LIKE ANY, NOT LIKE ALL and their kin. `variant` is from like_functions. */
extern const cl_expr *translate_like_list(QueryBuilder *builder, const ScalarArrayOpExpr *op,
                                          int variant);

/* constant.c */

extern const cl_expr *make_boolean(QueryBuilder *builder, bool value, bool is_null);
extern const cl_expr *make_integer(QueryBuilder *builder, int value);
extern const cl_expr *make_ascii(QueryBuilder *builder, const char *text);

/* numeric.c */

extern const cl_expr *translate_arithmetic(QueryBuilder *builder, const OpExpr *op);
/* For the function of a cast between numbers. */
extern const cl_expr *translate_number_cast(QueryBuilder *builder, const FuncExpr *function);

/* text.c */

extern const cl_expr *translate_io_cast(QueryBuilder *builder, const CoerceViaIO *cast);
/* Refuses unless the database's characters are those of the core, one for one. */
extern bool characters_are_exact(QueryBuilder *builder);
/* As translate_expr(), but a char(n) has its spaces. */
extern const cl_expr *translate_padded(QueryBuilder *builder, Node *node);

/* collation.c */

/* As equality_is_exact() or order_is_exact(), but refuses if it is not. */
extern bool check_collation(QueryBuilder *builder, const cl_expr *expr, Oid collation,
                            bool ordered);

/* letter_case.c */

extern const cl_expr *change_case(QueryBuilder *builder, const cl_expr *input, Oid collation,
                                  bool upper);

/* time.c */

/* A date or timestamp as a later one of date, timestamp and timestamptz, in order to compare it. */
extern const cl_expr *promote_moment(QueryBuilder *builder, const cl_expr *moment, Oid type);

/* duration.c */

/* An interval as a numeric of seconds, which orders as the interval does. */
extern const cl_expr *translate_seconds(QueryBuilder *builder, Node *interval);
extern const cl_expr *translate_interval_part(QueryBuilder *builder, Node *interval,
                                              cl_time_unit unit, bool as_float);
/* The value of a finite literal. */
extern bool read_interval(QueryBuilder *builder, Node *node, cl_interval *out);
/* For such a literal, alone or times an integer. Sets `count` to that, or to NULL. */
extern bool translate_multiple(QueryBuilder *builder, Node *node, cl_interval *out,
                               const cl_expr **count);

/* time_zone.c */

extern const cl_time_zone *session_zone(void);
/* The zone that a literal names. */
extern const cl_time_zone *named_zone(QueryBuilder *builder, Node *name);
