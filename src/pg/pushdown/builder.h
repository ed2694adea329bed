/*
 * Describes a query to the core from PostgreSQL's expressions.
 *
 * The planner and the executor run the same code. The planner has no source and evaluates nothing:
 * it only learns whether the core computes an expression exactly. Whatever passes then passes again
 * at execution, for any values of its parameters.
 */
#pragma once

#include "nodes/execnodes.h"

#include "pg/relation.h"
#include "pg/types/types.h"

typedef struct QueryColumn
{
	const cl_expr *expr; /* NULL until the column is used. */
	int output;
	DatumReader *reader; /* NULL while planning. */
} QueryColumn;

/* A column of a join's build side. */
typedef struct JoinedColumn
{
	const Var *var;
	const cl_expr *expr;
	const DatumReader *reader; /* NULL while planning, and if the core holds whole Datums. */
} JoinedColumn;

/* It lasts, with its query, as long as the memory context that it was created in. */
typedef struct QueryBuilder
{
	cl_query *query;
	TupleDesc descriptor;
	QueryColumn *columns; /* By attribute number less one. */
	int num_columns;
	List *joined; /* JoinedColumns. */

	/* While planning. Vars of other relations are parameters. */
	const PlannerInfo *root;
	Index varno;
	Relids joined_relids;

	/* At execution. */
	Relation relation;
	LakeSource *source;
	PlanState *node;   /* Evaluates parameters. */
	List *used_fields; /* From find_used_fields(). */

	/* PostgreSQL may skip the expression in hand, so computing a part of it early must not fail. */
	bool guarded;
	Node *case_operand; /* What a CaseTestExpr stands for. */
	double num_nodes;
	bool sharing;        /* Equal parts of the expression in hand are to be one. */
	List *shared;        /* For builder_shared_expr(). */
	const char *refusal; /* For builder_take_refusal(). */

	List *substitutes;     /* From builder_substitute(). */
	bool only_substitutes; /* No column may be read. */
} QueryBuilder;

/* builder.c */

extern QueryBuilder *builder_for_planning(PlannerInfo *root, RelOptInfo *rel);
extern QueryBuilder *builder_for_execution(Relation relation, LakeSource *source, PlanState *node);

/* Adds a column to the query, unless it is there. */
extern const QueryColumn *builder_column(QueryBuilder *builder, AttrNumber attnum);

/* The column that `node` is, whatever its type. NULL if it is not one of the query's columns. */
extern const cl_expr *builder_var(QueryBuilder *builder, Node *node);

/* NULL unless `var` is a column of a build side. */
extern const JoinedColumn *builder_joined_column(const QueryBuilder *builder, const Var *var);

/* A column of a build side or, unless it is a system column, of the table. */
extern JoinedColumn builder_any_column(QueryBuilder *builder, const Var *var);

/* A name for `node` in error messages, at execution. */
extern const char *builder_column_name(const QueryBuilder *builder, Node *node);

/* The type as which the core computes on a column. False if it does not. */
extern bool builder_column_type(Oid type, int32 typmod, cl_type *out);

/* False if the core refused what it was asked. Raises any other error. */
extern bool builder_accepted(cl_status status);

/* Whether an expression has one value for the whole scan, which may be computed before it. */
extern bool builder_is_constant(const QueryBuilder *builder, Node *node);

/* Computes such an expression. False while planning, unless it is a Const. */
extern bool builder_evaluate(const QueryBuilder *builder, Node *node, Datum *value, bool *is_null);

/* refusal.c */

/*
 * Records why something stays in PostgreSQL, unless a reason is there already, and returns NULL.
 * A reason is a phrase for users, such as "function md5(text) is not supported".
 */
extern const cl_expr *builder_refuse(QueryBuilder *builder, const char *format, ...)
    pg_attribute_printf(2, 3);

/* As builder_accepted(), but records the core's reason. */
extern bool builder_check(QueryBuilder *builder, cl_status status);

/* The first reason recorded since the last call of this or of builder_condition(). Never NULL. */
extern const char *builder_take_refusal(QueryBuilder *builder);

/* expr.c. Each of these returns NULL, as for any NULL operand, if the core cannot compute it. */

/* A char(n) comes without its trailing spaces, and only if the node's typmod tells n. */
extern const cl_expr *builder_expr(QueryBuilder *builder, Node *node);

/* For each clause of a filter, in order. */
extern const cl_expr *builder_condition(QueryBuilder *builder, Node *clause);

/* As builder_expr(), but the core computes equal expressions once. */
extern const cl_expr *builder_shared_expr(QueryBuilder *builder, Node *node);

/* From now on, an expression equal to `node` is `expr`. */
extern void builder_substitute(QueryBuilder *builder, Node *node, const cl_expr *expr);

/* For an expression of which only its being NULL matters: a column of any type will do. */
extern const cl_expr *builder_nullness(QueryBuilder *builder, Node *node);

/* `second` is ignored for an operator with one operand. */
extern const cl_expr *builder_call(QueryBuilder *builder, cl_op op, const cl_expr *first,
                                   const cl_expr *second);
extern const cl_expr *builder_cast(QueryBuilder *builder, const cl_expr *input, cl_type type);

/* weaken.c */

/*
 * While planning, for a clause that stays in PostgreSQL: a condition that every row it passes also
 * passes, and that the core computes without ever failing. NULL if there is none.
 */
extern Node *builder_weaken(QueryBuilder *builder, Node *clause);

/* constant.c */

extern const cl_expr *builder_constant(QueryBuilder *builder, Node *node);
extern const cl_expr *builder_small_constant(QueryBuilder *builder, cl_type type, int value,
                                             bool is_null);

/* Whether a value of `type` can be placed among the values of `input`. */
extern bool can_locate(const cl_type *input, Oid type);

/* Sets `out` to the greatest value of `input` up to `datum`, and returns whether it is equal. */
extern bool locate_constant(const cl_type *input, Oid type, Datum datum, cl_value *out);

/* compare.c */

/* The name of one of PostgreSQL's own operators; the empty string for any other. */
extern const char *builtin_operator_name(Oid opno);

/* collation.c */

/* The name of a collation's locale if the C library provides it, and otherwise the empty string. */
extern const char *libc_locale_name(Oid collation);

/* Whether the core's equality, and its order, are those of a type under a collation. */
extern bool equality_is_exact(const cl_expr *expr, Oid collation);
extern bool order_is_exact(const cl_expr *expr, Oid collation);
