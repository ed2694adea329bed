/* Group keys and aggregates: asking the core for them, and making Datums of its answers. */
#pragma once

#include "pg/pushdown/builder.h"

typedef enum ResultForm
{
	RESULT_PLAIN,
	RESULT_BIGINT_SUM,
	RESULT_NUMERIC_SUM,
	RESULT_NUMERIC_AVERAGE,
	RESULT_FLOAT_AVERAGE
} ResultForm;

/* A column of an aggregation's result. */
typedef struct ResultColumn
{
	ResultForm form;
	int output;
	cl_type type;     /* Of that output. */
	int scale;        /* Of a sum. */
	int count_output; /* For an average. */
	bool sortable;    /* The core orders `output` as PostgreSQL orders the column. */
} ResultColumn;

/*
 * Adds the first `num_keys` expressions as group keys and the rest, Aggrefs, as aggregates. Returns
 * a column for each, or NULL if the core cannot compute one.
 */
extern ResultColumn *builder_aggregation(QueryBuilder *builder, List *exprs, int num_keys);

/* For a form other than RESULT_PLAIN, and a sum that is not NULL. */
extern Datum finish_sum(const ResultColumn *column, const cl_value *sum, int64 count);
