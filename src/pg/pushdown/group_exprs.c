/*
 * Translates HAVING and ORDER BY, which are computed on groups. The core has no exact numeric
 * average and no sum of over 38 digits, but an estimate of one still rules out most groups.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "pg/lake.h"
#include "pg/pushdown/aggregates.h"

static const cl_expr *
estimate_of(QueryBuilder *builder, const ResultColumn *column)
{
	const cl_expr *estimate;

	lake_check(cl_query_group_estimate(builder->query, column->outputs[PART_VALUE],
	                                   column->outputs[PART_COUNT], &estimate));
	return estimate;
}

static bool
is_exact(const ResultColumn *column)
{
	return column->form == RESULT_PLAIN ||
	       (column->form == RESULT_NUMERIC_SUM && column->type.id != CL_BINARY &&
	        column->outputs[PART_HIGH] == NO_OUTPUT &&
	        column->outputs[PART_DISPLAY_SCALE] == NO_OUTPUT);
}

static bool
is_only_estimated(const ResultColumn *column)
{
	return (column->form == RESULT_NUMERIC_SUM || column->form == RESULT_NUMERIC_AVERAGE) &&
	       !is_exact(column) && column->outputs[PART_HIGH] == NO_OUTPUT;
}

/* NULL unless `node` is an aggregate for which there is an estimate and nothing better. */
static const cl_expr *
find_estimate(QueryBuilder *builder, const Aggregation *aggregation, const Node *node)
{
	for (int i = aggregation->num_keys; i < list_length(aggregation->exprs); i++)
	{
		if (is_only_estimated(&aggregation->columns[i]) &&
		    equal(node, list_nth(aggregation->exprs, i)))
			return estimate_of(builder, &aggregation->columns[i]);
	}
	return NULL;
}

void
builder_enter_groups(QueryBuilder *builder, const Aggregation *aggregation)
{
	for (int i = 0; i < list_length(aggregation->exprs); i++)
	{
		const ResultColumn *column = &aggregation->columns[i];
		int output = i < aggregation->num_keys ? i : column->outputs[PART_VALUE];
		const cl_expr *value = NULL;

		if (column->form == RESULT_FLOAT_AVERAGE)
			value = estimate_of(builder, column); /* It is the same division. */
		else if (is_exact(column))
			lake_check(cl_query_group_column(builder->query, output, &value));
		if (value != NULL)
			builder_substitute(builder, list_nth(aggregation->exprs, i), value);
	}
	builder->only_substitutes = true;
}

/* The groups for which an estimated aggregate may be less than, equal to or above a constant. */
static const cl_expr *
compare_estimate(QueryBuilder *builder, const cl_expr *estimate, char relation, Node *constant)
{
	cl_bound low = {.value.real = -HUGE_VAL, .inclusive = true};
	cl_bound high = {.value.real = HUGE_VAL, .inclusive = true};
	const cl_expr *result;
	Datum datum;
	bool is_null;

	if (exprType(constant) != NUMERICOID || !builder_is_constant(builder, constant))
		return NULL;
	if (builder_evaluate(builder, constant, &datum, &is_null) && !is_null)
	{
		double value = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, datum));
		double margin = 2 * CL_ESTIMATE_ERROR * fabs(value);

		if (isfinite(value) && relation != '<')
			low.value.real = value - margin;
		if (isfinite(value) && relation != '>')
			high.value.real = value + margin;
	}
	lake_check(cl_expr_range(builder->query, estimate, &low, &high, &result));
	return result;
}

static const cl_expr *
estimate_comparison(QueryBuilder *builder, const Aggregation *aggregation, const OpExpr *op)
{
	static const char *const names[] = {"<", "<=", "=", ">=", ">"};
	const char *name = builtin_operator_name(op->opno);

	for (int i = 0; i < (int) lengthof(names); i++)
	{
		const cl_expr *estimate;

		if (strcmp(name, names[i]) != 0)
			continue;
		if ((estimate = find_estimate(builder, aggregation, linitial(op->args))) != NULL)
			return compare_estimate(builder, estimate, names[i][0], lsecond(op->args));
		if ((estimate = find_estimate(builder, aggregation, lsecond(op->args))) != NULL)
			return compare_estimate(builder, estimate, names[lengthof(names) - 1 - i][0],
			                        linitial(op->args));
	}
	return NULL;
}

const cl_expr *
builder_having(QueryBuilder *builder, const Aggregation *aggregation, Node *clause, bool *exact)
{
	const cl_expr *condition = builder_expr(builder, clause);

	*exact = condition != NULL;
	if (*exact || !IsA(clause, OpExpr))
		return condition;
	return estimate_comparison(builder, aggregation, (OpExpr *) clause);
}

const cl_expr *
builder_sort_value(QueryBuilder *builder, const Aggregation *aggregation, Node *node)
{
	const cl_expr *value = find_estimate(builder, aggregation, node);

	if (value == NULL)
		value = builder_expr(builder, node);
	return value != NULL && order_is_exact(value, exprCollation(node)) ? value : NULL;
}
