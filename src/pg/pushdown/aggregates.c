#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "pg/lake.h"
#include "pg/pushdown/aggregates.h"

static bool
is_float(const cl_expr *expr)
{
	return cl_expr_type(expr).id == CL_FLOAT || cl_expr_type(expr).id == CL_DOUBLE;
}

static bool
add_aggregate(QueryBuilder *builder, cl_aggregate function, const cl_expr *input,
              ResultColumn *column)
{
	return builder_accepted(
	    cl_query_aggregate(builder->query, function, input, &column->output, &column->type));
}

static bool
add_sum(QueryBuilder *builder, const Aggref *aggref, const cl_expr *input, ResultColumn *column)
{
	if (!add_aggregate(builder, CL_SUM, input, column))
		return false;
	if (!is_float(input))
		column->form = aggref->aggtype == INT8OID ? RESULT_BIGINT_SUM : RESULT_NUMERIC_SUM;
	column->scale = cl_expr_type(input).scale;
	column->sortable = column->type.id != CL_STRING;
	return true;
}

static bool
add_average(QueryBuilder *builder, const Aggref *aggref, const cl_expr *input, ResultColumn *column)
{
	if (is_float(input))
		input = builder_cast(builder, input, (cl_type){.id = CL_DOUBLE});
	if (!add_aggregate(builder, CL_COUNT, input, column))
		return false;
	column->count_output = column->output;
	if (!add_sum(builder, aggref, input, column))
		return false;
	column->form = is_float(input) ? RESULT_FLOAT_AVERAGE : RESULT_NUMERIC_AVERAGE;
	column->sortable = false;
	return true;
}

/* Sets `input` to NULL for a plain count(*). Rows that fail a FILTER become NULLs. */
static bool
translate_input(QueryBuilder *builder, const Aggref *aggref, bool only_nullness,
                const cl_expr **input)
{
	Node *argument =
	    aggref->aggstar ? NULL : (Node *) linitial_node(TargetEntry, aggref->args)->expr;
	const cl_expr *args[3];

	if (aggref->aggfilter == NULL)
	{
		*input = NULL;
		if (argument != NULL)
			*input = (only_nullness ? builder_nullness : builder_shared_expr)(builder, argument);
		return argument == NULL || *input != NULL;
	}
	args[0] = builder_shared_expr(builder, (Node *) aggref->aggfilter);
	args[1] = argument != NULL
	              ? builder_expr(builder, argument)
	              : builder_small_constant(builder, (cl_type){.id = CL_BOOL}, 1, false);
	if (args[0] == NULL || args[1] == NULL)
		return false;
	args[2] = builder_small_constant(builder, cl_expr_type(args[1]), 0, true);
	return builder_accepted(cl_expr_call(builder->query, CL_OP_CASE, args, lengthof(args), input));
}

static bool
translate_aggregate(QueryBuilder *builder, const Aggref *aggref, ResultColumn *column)
{
	const char *name =
	    aggref->aggfnoid < FirstGenbkiObjectId ? get_func_name(aggref->aggfnoid) : "";
	bool count = strcmp(name, "count") == 0;
	bool distinct = aggref->aggdistinct != NIL;
	const cl_expr *input;

	if (aggref->aggkind != AGGKIND_NORMAL || aggref->aggorder != NIL ||
	    list_length(aggref->args) != (aggref->aggstar ? 0 : 1) ||
	    !translate_input(builder, aggref, count && !distinct, &input))
		return false;
	column->sortable = true;
	if (count)
		return (!distinct || equality_is_exact(input, aggref->inputcollid)) &&
		       add_aggregate(builder, distinct ? CL_COUNT_DISTINCT : CL_COUNT, input, column);
	if (input == NULL || !order_is_exact(input, aggref->inputcollid))
		return false;
	if (strcmp(name, "min") == 0 || strcmp(name, "bool_and") == 0 || strcmp(name, "every") == 0)
		return add_aggregate(builder, CL_MIN, input, column);
	if (strcmp(name, "max") == 0 || strcmp(name, "bool_or") == 0)
		return add_aggregate(builder, CL_MAX, input, column);
	if (strcmp(name, "sum") == 0)
		return !distinct && add_sum(builder, aggref, input, column);
	return strcmp(name, "avg") == 0 && !distinct && add_average(builder, aggref, input, column);
}

ResultColumn *
builder_aggregation(QueryBuilder *builder, List *exprs, int num_keys)
{
	ResultColumn *columns = palloc0(list_length(exprs) * sizeof(ResultColumn));

	/* There may be no row to compute them for. */
	builder->guarded = true;
	for (int i = 0; i < num_keys; i++)
	{
		Node *node = list_nth(exprs, i);
		const cl_expr *key = builder_shared_expr(builder, node);

		if (key == NULL || !equality_is_exact(key, exprCollation(node)))
			return NULL;
		lake_check(cl_query_group_by(builder->query, key, &columns[i].output));
		columns[i].type = cl_expr_type(key);
		columns[i].sortable = order_is_exact(key, exprCollation(node));
	}
	for (int i = 0; i < list_length(exprs); i++)
	{
		Node *node = list_nth(exprs, i);

		if (i >= num_keys && !translate_aggregate(builder, (Aggref *) node, &columns[i]))
			return NULL;

		/* The core takes 0 and -0 for one key. Show a zero that the group really has. */
		if (i < num_keys && num_keys > 1 && cl_type_kind(&columns[i].type) == CL_KIND_DOUBLE)
			add_aggregate(builder, CL_MIN, builder_shared_expr(builder, node), &columns[i]);
	}
	return columns;
}

Datum
finish_sum(const ResultColumn *column, const cl_value *sum, int64 count)
{
	Datum numeric;

	/* PostgreSQL's average starts from 0, and so is never -0. */
	if (column->form == RESULT_FLOAT_AVERAGE)
		return Float8GetDatum((0.0 + sum->real) / (double) count);
	if (column->form == RESULT_BIGINT_SUM)
	{
		if (sum->int128 != (int64) sum->int128)
			ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			        errmsg("bigint out of range"));
		return Int64GetDatum((int64) sum->int128);
	}
	if (column->type.id == CL_STRING)
		numeric = DirectFunctionCall3(numeric_in,
		                              CStringGetDatum(psprintf("%.*se-%d", (int) sum->bytes.size,
		                                                       sum->bytes.data, column->scale)),
		                              ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	else
		numeric = numeric_from_unscaled(sum->int128, column->scale);
	if (column->form == RESULT_NUMERIC_SUM)
		return numeric;
	return DirectFunctionCall2(numeric_div, numeric, NumericGetDatum(int64_to_numeric(count)));
}
