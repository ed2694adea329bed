/* Group keys and aggregates: asking the core for them, and making Datums of its answers. */
#pragma once

#include "pg/pushdown/builder.h"

/* A grouping set is a mask of keys. */
#define MAX_SET_KEYS 64

/* At least the digits before the point of any standard deviation. */
#define MAX_ROOT_DIGITS 40

typedef enum Family
{
	FAMILY_COUNT,
	FAMILY_MIN,
	FAMILY_MAX,
	FAMILY_SUM,
	FAMILY_AVERAGE,
	FAMILY_VARIANCE
} Family;

typedef struct KnownAggregate
{
	const char *name;
	Family family;
	bool sample;
	bool root;
} KnownAggregate;

typedef enum ResultForm
{
	RESULT_PLAIN,
	RESULT_GROUPING, /* A call of GROUPING(). It has no output. */
	RESULT_NUMERIC_SUM,
	RESULT_NUMERIC_AVERAGE,
	RESULT_FLOAT_AVERAGE,
	RESULT_NUMERIC_VARIANCE,
	RESULT_FLOAT_VARIANCE
} ResultForm;

/* The outputs that a column can be made from. */
typedef enum ResultPart
{
	PART_VALUE, /* The result itself, or a sum. */
	PART_COUNT,
	PART_SQUARES,
	PART_HIGH, /* These two are for the parts of a number: see cl_numeric_parts. */
	PART_DISPLAY_SCALE,
	NUM_PARTS
} ResultPart;

#define NO_OUTPUT (-1)

/* A column of an aggregation's result. */
typedef struct ResultColumn
{
	ResultForm form;
	int outputs[NUM_PARTS];
	cl_type type; /* Of PART_VALUE. */
	cl_type high_type;
	int scale;   /* Of a sum. */
	bool sample; /* For a variance: not the population's. */
	bool root;   /* For a variance: the standard deviation. */
} ResultColumn;

/* What an aggregate scan returns. */
typedef struct Aggregation
{
	List *exprs; /* The keys, and then Aggrefs and GroupingFuncs. */
	int num_keys;
	List *sets; /* Each grouping set as a list of keys' indexes. NIL for a plain grouping. */

	/* Set by builder_aggregation(). */
	ResultColumn *columns;
	uint64 *set_masks;
	int set_output;
} Aggregation;

/* aggregates.c */

/* NULL unless the core has the function, for some types. */
extern const KnownAggregate *find_aggregate(const Aggref *aggref);
extern const char *describe_unsupported_aggregate(const Aggref *aggref);

/* False, with a reason in the builder, if the core cannot compute some key or aggregate. */
extern bool builder_aggregation(QueryBuilder *builder, Aggregation *aggregation);

/* group_exprs.c. These follow builder_aggregation(). */

/* From now on the builder's expressions are computed on groups, not on rows. */
extern void builder_enter_groups(QueryBuilder *builder, const Aggregation *aggregation);

/*
 * A clause of HAVING, or NULL. Unless `exact`, it passes some groups that the clause does not, and
 * never fails.
 */
extern const cl_expr *builder_having(QueryBuilder *builder, const Aggregation *aggregation,
                                     Node *clause, bool *exact);

/* Something that the core can rank groups by, in the order of `node`; or NULL. */
extern const cl_expr *builder_sort_value(QueryBuilder *builder, const Aggregation *aggregation,
                                         Node *node);

/* aggregate_results.c */

/* For the forms from RESULT_NUMERIC_SUM on. `parts` has the values of the column's outputs. */
extern Datum finish_aggregate(const ResultColumn *column, const cl_value *parts, bool *is_null);
