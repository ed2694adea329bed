/* TABLESAMPLE. A plan carries the clause among its scan's pushed conditions. */
#pragma once

#include "commands/explain.h"

#include "pg/compat.h"
#include "pg/pushdown/builder.h"

typedef struct Sample
{
	const TableSampleClause *clause; /* NULL if the scan takes every row. */
	uint64 seed;                     /* For all runs, unless the clause has REPEATABLE. */
} Sample;

/* Adds the clause of a lake table, if it has one. Raises an error for an unknown method. */
extern List *sample_add_to_filter(List *filter, const RangeTblEntry *entry);

/* Takes the clause out of a copy of the list. */
extern Sample sample_take_from_filter(List **filter);

/* Computes the arguments, and has the builder's query keep only the sample. */
extern void sample_describe(const Sample *sample, QueryBuilder *builder);

/* `texts` has the percentage and any seed as SQL. */
extern void sample_explain(const Sample *sample, List *texts, ExplainState *es);
