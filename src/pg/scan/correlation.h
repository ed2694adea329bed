/*
 * A subquery such as (SELECT avg(x) FROM t WHERE t.k = outer.k) runs for each outer row. Once that
 * has cost as much as grouping all of the table by k would, we do that, and look each answer up.
 */
#pragma once

#include "pg/pushdown/builder.h"

typedef struct Correlation
{
	/* The filter's equalities with parameters, and its other clauses. */
	List *equalities;
	List *keys;
	List *params;
	List *other_filter;

	int runs_allowed; /* Before grouping. */
	int runs;         /* Since a parameter that is no key last changed. */
	bool abandoned;
	uint64 lookups;

	/* While the groups are kept. */
	bool grouped;
	cl_type *key_types;
	List *param_states;
	MinimalTuple empty_result; /* The aggregates of no rows. */
} Correlation;

/* NULL unless the filter has such an equality. */
extern Correlation *correlation_create(List *filter, int runs_allowed);

/* Counts a run, and returns whether it is time to group. */
extern bool correlation_is_due(Correlation *correlation);

/* Makes the keys those of the builder's query. False if the core cannot group by them. */
extern bool correlation_add_keys(Correlation *correlation, QueryBuilder *builder);

/* Runs the started query, which has `num_outputs`, and sets `grouped` if that works out. */
extern void correlation_group(Correlation *correlation, QueryBuilder *builder, int num_outputs);

/* Whether the parameters' present values have a group. If so, it is the query's next row. */
extern bool correlation_seek(Correlation *correlation, QueryBuilder *builder);
