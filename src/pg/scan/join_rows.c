#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "funcapi.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/scan/hosted_rows.h"
#include "pg/scan/join_rows.h"

typedef struct RowColumn
{
	int output; /* Negative for a NULL constant. */
	cl_kind kind;
	const DatumReader *reader; /* NULL if the core holds whole Datums. */

	/* For a system column or the whole row of the table, the output is the row's id. */
	bool from_id;
	AttrNumber attnum;
} RowColumn;

struct JoinRows
{
	QueryBuilder *builder;
	int num_outputs;
	RowColumn *attributes; /* Each of the table's, if its whole row is needed. */
	int num_columns;
	RowColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static RowColumn
keep_column(JoinRows *rows, const cl_expr *expr, const DatumReader *reader)
{
	cl_type type = cl_expr_type(expr);
	RowColumn column = {.kind = cl_type_kind(&type), .reader = reader};

	lake_check(cl_query_keep(rows->builder->query, expr, &column.output));
	rows->num_outputs = Max(rows->num_outputs, column.output + 1);
	return column;
}

static void
keep_attributes(JoinRows *rows)
{
	TupleDesc descriptor = rows->builder->descriptor;

	rows->attributes = palloc0(descriptor->natts * sizeof(RowColumn));
	for (int i = 0; i < descriptor->natts; i++)
	{
		const QueryColumn *column;

		if (TupleDescAttr(descriptor, i)->attisdropped)
			continue;
		column = builder_column(rows->builder, (AttrNumber) (i + 1));
		rows->attributes[i] = keep_column(rows, column->expr, column->reader);
	}
}

static RowColumn
keep_var(JoinRows *rows, const Var *var)
{
	const cl_expr *ids;
	RowColumn result;

	if (var->varattno > 0 || builder_joined_column(rows->builder, var) != NULL)
	{
		JoinedColumn column = builder_any_column(rows->builder, var);

		return keep_column(rows, column.expr, column.reader);
	}
	if (var->varattno == 0)
		keep_attributes(rows);
	lake_check(cl_query_row_ids(rows->builder->query, &ids));
	result = keep_column(rows, ids, NULL);
	result.from_id = true;
	result.attnum = var->varattno;
	return result;
}

JoinRows *
join_rows_describe(QueryBuilder *builder, List *vars)
{
	JoinRows *rows = palloc0(offsetof(JoinRows, columns) + list_length(vars) * sizeof(RowColumn));
	ListCell *cell;

	rows->builder = builder;
	foreach (cell, vars)
		rows->columns[rows->num_columns++] =
		    IsA(lfirst(cell), Var) ? keep_var(rows, lfirst(cell)) : (RowColumn){.output = -1};
	return rows;
}

int
join_rows_num_outputs(const JoinRows *rows)
{
	return rows->num_outputs;
}

static Datum
read_whole_row(const JoinRows *rows, Cursor *cursor)
{
	TupleDesc descriptor = rows->builder->descriptor;
	Datum *values = palloc(descriptor->natts * sizeof(Datum));
	bool *nulls = palloc(descriptor->natts * sizeof(bool));
	HeapTuple tuple;

	for (int i = 0; i < descriptor->natts; i++)
	{
		const RowColumn *column = &rows->attributes[i];

		nulls[i] = true;
		if (column->reader != NULL)
			values[i] = cursor_datum(cursor, column->output, column->reader, &nulls[i]);
	}
	tuple = heap_form_tuple(descriptor, values, nulls);
	return HeapTupleGetDatum(tuple);
}

static Datum
read_from_id(const JoinRows *rows, Cursor *cursor, AttrNumber attnum, int64 row_id)
{
	LakeSource *source = rows->builder->source;
	ItemPointer tid;

	if (attnum == 0)
		return read_whole_row(rows, cursor);
	if (attnum == TableOidAttributeNumber)
		return ObjectIdGetDatum(RelationGetRelid(rows->builder->relation));
	tid = palloc(sizeof(ItemPointerData));
	ItemPointerSetInvalid(tid);
	if (source->row_tid != NULL)
		source->row_tid(source, row_id, tid);
	return PointerGetDatum(tid);
}

void
join_rows_store(const JoinRows *rows, Cursor *cursor, TupleTableSlot *slot)
{
	for (int i = 0; i < rows->num_columns; i++)
	{
		const RowColumn *column = &rows->columns[i];
		cl_value value = {.is_null = true};

		if (column->reader != NULL)
		{
			slot->tts_values[i] =
			    cursor_datum(cursor, column->output, column->reader, &slot->tts_isnull[i]);
			continue;
		}
		if (column->output >= 0)
			cursor_value(cursor, column->output, &value);
		slot->tts_isnull[i] = value.is_null;
		if (value.is_null)
			continue;
		slot->tts_values[i] = column->from_id
		                          ? read_from_id(rows, cursor, column->attnum, value.int64)
		                          : hosted_datum(&value, column->kind);
	}
}
