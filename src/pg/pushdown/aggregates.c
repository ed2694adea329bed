/* Breaks PostgreSQL's aggregates into the core's. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "pg/lake.h"
#include "pg/pushdown/aggregates.h"
#include "pg/pushdown/numeric.h"

static const KnownAggregate known_aggregates[] = {{"count", FAMILY_COUNT},
                                                  {"min", FAMILY_MIN},
                                                  {"bool_and", FAMILY_MIN},
                                                  {"every", FAMILY_MIN},
                                                  {"max", FAMILY_MAX},
                                                  {"bool_or", FAMILY_MAX},
                                                  {"sum", FAMILY_SUM},
                                                  {"avg", FAMILY_AVERAGE},
                                                  {"var_pop", FAMILY_VARIANCE},
                                                  {"var_samp", FAMILY_VARIANCE, .sample = true},
                                                  {"variance", FAMILY_VARIANCE, .sample = true},
                                                  {"stddev_pop", FAMILY_VARIANCE, .root = true},
                                                  {"stddev_samp", FAMILY_VARIANCE, true, true},
                                                  {"stddev", FAMILY_VARIANCE, true, true}};

const KnownAggregate *
find_aggregate(const Aggref *aggref)
{
	const char *name =
	    aggref->aggfnoid < FirstGenbkiObjectId ? get_func_name(aggref->aggfnoid) : "";
	Oid type = aggref->aggtype;
	bool number = type == INT8OID || type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID;

	for (size_t i = 0; i < lengthof(known_aggregates); i++)
	{
		if (strcmp(name, known_aggregates[i].name) == 0)
			return number || known_aggregates[i].family < FAMILY_SUM ? &known_aggregates[i] : NULL;
	}
	return NULL;
}

const char *
describe_unsupported_aggregate(const Aggref *aggref)
{
	return psprintf("aggregate %s%s is not supported", format_procedure(aggref->aggfnoid),
	                find_aggregate(aggref) != NULL && aggref->aggorder != NIL ? " with ORDER BY"
	                                                                          : "");
}

static bool
is_float(const cl_expr *expr)
{
	return cl_expr_type(expr).id == CL_FLOAT || cl_expr_type(expr).id == CL_DOUBLE;
}

static bool
add_part(QueryBuilder *builder, cl_aggregate aggregate, cl_aggregate_function function,
         ResultColumn *column, ResultPart part)
{
	cl_type other;
	cl_type *type = part == PART_VALUE  ? &column->type
	                : part == PART_HIGH ? &column->high_type
	                                    : &other;

	aggregate.function = function;
	return builder_check(
	    builder, cl_query_aggregate(builder->query, &aggregate, &column->outputs[part], type));
}

static bool
can_tell_apart(QueryBuilder *builder, const cl_expr *expr, Oid collation)
{
	if (equality_is_exact(expr, collation))
		return true;
	builder_refuse(builder, "the collation is not deterministic");
	return false;
}

static bool
add_extreme(QueryBuilder *builder, cl_aggregate aggregate, cl_aggregate_function function,
            Oid collation, ResultColumn *column)
{
	aggregate.distinct = false;
	if (!order_is_exact(aggregate.input, collation))
	{
		bool usable = OidIsValid(collation) && GetDatabaseEncoding() == PG_UTF8;

		aggregate.locale = usable ? libc_locale_name(collation) : "";
		if (aggregate.locale[0] == '\0')
		{
			builder_refuse(builder, "ordering text needs UTF-8 and a collation of the C library");
			return false;
		}
	}
	return add_part(builder, aggregate, function, column, PART_VALUE);
}

/* A sum, and what is made from sums. */
static bool
add_sums(QueryBuilder *builder, cl_aggregate aggregate, const KnownAggregate *known, Oid type,
         ResultColumn *column)
{
	bool floating = is_float(aggregate.input);

	column->scale = cl_expr_type(aggregate.input).scale;
	if (known->family == FAMILY_SUM)
	{
		column->form = type == NUMERICOID ? RESULT_NUMERIC_SUM : RESULT_PLAIN;
		return add_part(builder, aggregate, CL_SUM, column, PART_VALUE);
	}
	if (cl_expr_type(aggregate.input).id == CL_FLOAT)
		aggregate.input = builder_cast(builder, aggregate.input, (cl_type){.id = CL_DOUBLE});
	if (!add_part(builder, aggregate, CL_COUNT, column, PART_COUNT))
		return false;
	if (known->family == FAMILY_AVERAGE)
	{
		column->form = floating ? RESULT_FLOAT_AVERAGE : RESULT_NUMERIC_AVERAGE;
		return add_part(builder, aggregate, CL_SUM, column, PART_VALUE);
	}
	column->form = floating ? RESULT_FLOAT_VARIANCE : RESULT_NUMERIC_VARIANCE;
	column->sample = known->sample;
	column->root = known->root;
	return add_part(builder, aggregate, CL_SQUARES, column, PART_SQUARES) &&
	       (floating || add_part(builder, aggregate, CL_SUM, column, PART_VALUE));
}

/* Makes `input` NULL in the rows that fail a FILTER. For count(*) it is NULL to begin with. */
static bool
apply_filter(QueryBuilder *builder, const Aggref *aggref, const cl_expr **input)
{
	const cl_expr *args[3];

	if (aggref->aggfilter == NULL)
		return true;
	args[0] = builder_shared_expr(builder, (Node *) aggref->aggfilter);
	args[1] = *input != NULL ? *input
	                         : builder_small_constant(builder, (cl_type){.id = CL_BOOL}, 1, false);
	args[2] = builder_small_constant(builder, cl_expr_type(args[1]), 0, true);
	return args[0] != NULL && args[2] != NULL &&
	       builder_check(builder,
	                     cl_expr_call(builder->query, CL_OP_CASE, args, lengthof(args), input));
}

static bool
add_number_part(QueryBuilder *builder, const Aggref *aggref, const cl_expr *input,
                ResultColumn *column, ResultPart part)
{
	return input == NULL || (apply_filter(builder, aggref, &input) &&
	                         add_part(builder, (cl_aggregate){.input = input},
	                                  part == PART_HIGH ? CL_SUM : CL_MAX, column, part));
}

/* Sets `input` to NULL for a plain count(*). */
static bool
translate_input(QueryBuilder *builder, const Aggref *aggref, Family family, ResultColumn *column,
                const cl_expr **input)
{
	bool distinct = aggref->aggdistinct != NIL;
	NumericParts parts = {NULL};
	Node *argument;

	*input = NULL;
	if (aggref->aggstar)
		return apply_filter(builder, aggref, input);
	argument = (Node *) linitial_node(TargetEntry, aggref->args)->expr;
	if (family == FAMILY_COUNT && !distinct)
		*input = builder_nullness(builder, argument);
	else if ((family == FAMILY_SUM || family == FAMILY_AVERAGE) && !distinct)
		*input = builder_numeric(builder, argument, &parts) ? parts.low : NULL;
	else
		*input = builder_shared_expr(builder, argument);
	return *input != NULL && apply_filter(builder, aggref, input) &&
	       add_number_part(builder, aggref, parts.high, column, PART_HIGH) &&
	       add_number_part(builder, aggref, parts.display_scale, column, PART_DISPLAY_SCALE);
}

static bool
translate_aggregate(QueryBuilder *builder, const Aggref *aggref, ResultColumn *column)
{
	const KnownAggregate *known = find_aggregate(aggref);
	cl_aggregate aggregate = {.distinct = aggref->aggdistinct != NIL};

	if (known == NULL || aggref->aggorder != NIL)
	{
		builder_refuse(builder, "%s", describe_unsupported_aggregate(aggref));
		return false;
	}
	if (!translate_input(builder, aggref, known->family, column, &aggregate.input) ||
	    (aggregate.distinct && !can_tell_apart(builder, aggregate.input, aggref->inputcollid)))
		return false;
	if (known->family == FAMILY_COUNT)
		return add_part(builder, aggregate, CL_COUNT, column, PART_VALUE);
	if (known->family >= FAMILY_SUM)
		return add_sums(builder, aggregate, known, aggref->aggtype, column);
	return add_extreme(builder, aggregate, known->family == FAMILY_MIN ? CL_MIN : CL_MAX,
	                   aggref->inputcollid, column);
}

static bool
translate_key(QueryBuilder *builder, Node *node, ResultColumn *column)
{
	const cl_expr *key = builder_shared_expr(builder, node);

	if (key == NULL || !can_tell_apart(builder, key, exprCollation(node)))
		return false;
	lake_check(cl_query_group_by(builder->query, key, &column->outputs[PART_VALUE]));
	column->type = cl_expr_type(key);
	return true;
}

static void
add_sets(QueryBuilder *builder, Aggregation *aggregation)
{
	int count = list_length(aggregation->sets);
	ListCell *cell;

	aggregation->set_masks = palloc0(count * sizeof(uint64));
	for (int set = 0; set < count; set++)
	{
		foreach (cell, (List *) list_nth(aggregation->sets, set))
			aggregation->set_masks[set] |= UINT64CONST(1) << lfirst_int(cell);
	}
	lake_check(cl_query_grouping_sets(builder->query, aggregation->set_masks, count,
	                                  &aggregation->set_output));
}

/* A placeholder that reaches this far is no more than its expression. */
static Node *
strip_placeholders(Node *node, void *context)
{
	if (node != NULL && IsA(node, PlaceHolderVar))
		return strip_placeholders((Node *) ((PlaceHolderVar *) node)->phexpr, context);
	return expression_tree_mutator(node, strip_placeholders, context);
}

bool
builder_aggregation(QueryBuilder *builder, Aggregation *aggregation)
{
	bool no_outer_joins = builder->root != NULL && builder->root->join_info_list == NIL;
	List *exprs = no_outer_joins ? (List *) strip_placeholders((Node *) aggregation->exprs, NULL)
	                             : aggregation->exprs;
	int num_keys = aggregation->num_keys;
	ResultColumn *columns = palloc0(list_length(exprs) * sizeof(ResultColumn));

	/* There may be no row to compute them for. */
	builder->guarded = true;
	aggregation->columns = columns;
	for (int i = 0; i < list_length(exprs); i++)
	{
		for (int part = 0; part < NUM_PARTS; part++)
			columns[i].outputs[part] = NO_OUTPUT;
		if (i < num_keys && !translate_key(builder, list_nth(exprs, i), &columns[i]))
			return false;
	}
	if (aggregation->sets != NIL)
		add_sets(builder, aggregation);
	for (int i = 0; i < list_length(exprs); i++)
	{
		Node *node = list_nth(exprs, i);

		if (IsA(node, GroupingFunc))
			columns[i].form = RESULT_GROUPING;
		else if (i >= num_keys && !translate_aggregate(builder, (Aggref *) node, &columns[i]))
			return false;

		/* The core takes 0 and -0 for one key. Show a zero that the group really has. */
		if (i < num_keys && num_keys > 1 && cl_type_kind(&columns[i].type) == CL_KIND_DOUBLE)
			add_part(builder, (cl_aggregate){.input = builder_shared_expr(builder, node)}, CL_MIN,
			         &columns[i], PART_VALUE);
	}
	return true;
}
