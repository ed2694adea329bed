/* Rows from Parquet files. Values that are not of their column's type are cast as INSERT would. */
#include "postgres.h"

#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/load/load.h"
#include "pg/types/types.h"
#include "pg/write/tid.h"

typedef struct ParquetColumn
{
	bool is_exact; /* It is read in the column's exact type. */
	int64 min;     /* The integers of that type that the column holds as they are. */
	int64 max;
	bool reparses; /* Only its input function checks the domains within the type. */
	DatumReader *reader;
	ExprState *cast;
	cl_vector vector;
} ParquetColumn;

typedef struct ParquetInput
{
	Input base;
	Load *load;
	MemoryContext context;
	cl_snapshot *snapshot;
	cl_query *query;
	ExprContext *cast_context;
	ParquetColumn *columns;
	uint16 *unfinished;
	bool has_columns;

	cl_vector row_ids;
	uint32 num_rows; /* Of the batch. */
	uint32 next_row;
} ParquetInput;

/* A decimal of 128 bits gets no range, and so is always checked by PostgreSQL. */
static void
set_range(const LoadColumn *column, ParquetColumn *out)
{
	out->min = PG_INT64_MIN;
	out->max = PG_INT64_MAX;
	if (column->exact.id == CL_DATE)
	{
		out->min = DATETIME_MIN_JULIAN - UNIX_EPOCH_JDATE;
		out->max = DATE_END_JULIAN - UNIX_EPOCH_JDATE - 1;
	}
	else if (column->exact.id == CL_TIMESTAMP || column->exact.id == CL_TIMESTAMP_NTZ)
		out->min = MIN_TIMESTAMP + EPOCH_SHIFT_MICROS;
	else if (column->exact.id == CL_DECIMAL && cl_type_kind(&column->exact) == CL_KIND_INT64)
	{
		out->max = 0;
		for (int i = 0; i < column->exact.precision; i++)
			out->max = out->max * 10 + 9;
		out->min = -out->max;
	}
}

/* Whether the value, which a file gave in the column's exact type, is one of the column's. */
static inline bool
fits(const LoadColumn *column, const ParquetColumn *from, const cl_value *value)
{
	switch (column->exact.id)
	{
		case CL_STRING:
			return value->bytes.size <= Min(column->max_bytes, MaxAllocSize / 2) &&
			       GetDatabaseEncoding() == PG_UTF8 &&
			       pg_verify_mbstr(PG_UTF8, value->bytes.data, (int) value->bytes.size, true);
		case CL_BINARY:
			return value->bytes.size <= MaxAllocSize / 2;
		case CL_FLOAT:
		case CL_DOUBLE:
			return true;
		case CL_DECIMAL:
			return from->max < PG_INT64_MAX && value->int64 >= from->min &&
			       value->int64 <= from->max;
		default:
			return column->base_typmod < 0 && value->int64 >= from->min &&
			       value->int64 <= from->max;
	}
}

static ExprState *
prepare_cast(const LoadColumn *column, Oid type, int32 typmod)
{
	CaseTestExpr *value = makeNode(CaseTestExpr);
	Node *cast;

	value->typeId = type;
	value->typeMod = typmod;
	value->collation = get_typcollation(type);
	cast = coerce_to_target_type(NULL, (Node *) value, type, column->type, column->typmod,
	                             COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
	if (cast == NULL)
		ereport(
		    ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		    errmsg("column \"%s\" is of type %s but its Parquet data is of type %s", column->name,
		           format_type_be(column->type), format_type_be(type)),
		    errhint("Attach the files with carbonlake.attach(), and cast in INSERT ... SELECT."));
	assign_expr_collations(NULL, cast);
	return ExecInitExpr(expression_planner((Expr *) cast), NULL);
}

static void
add_column(ParquetInput *input, const LoadColumn *column, const cl_field *fields, int field)
{
	int index = input->base.num_columns++;
	ParquetColumn *out = &input->columns[index];
	cl_field *stored = palloc(sizeof(cl_field));
	Oid type = column->base_type;
	int32 typmod = -1;
	const cl_expr *unused;
	cl_type read_as;

	*stored = fields[field];
	out->is_exact = column->is_plain && cl_type_widens(&stored->type, &column->exact);
	if (out->is_exact)
	{
		stored->type = column->exact;
		stored->pg_type = NULL;
		set_range(column, out);
	}
	if (!column->is_plain && lake_type_can_read(stored, type, column->base_typmod))
		typmod = column->base_typmod;
	else
		lake_infer_type(stored, &type, &typmod);
	out->reader = datum_reader_create(column->name, stored, type, typmod, &read_as);
	out->cast = prepare_cast(column, type, typmod);
	out->reparses = load_has_checked_domain(column->base_type);
	input->base.columns[index] = column;
	lake_check(cl_query_column(input->query, field, &read_as, &unused));
	lake_check(cl_query_will_read(input->query, index));
}

static void
add_columns(ParquetInput *input, const cl_schema *schema)
{
	const Load *load = input->load;
	bool *used = palloc0(schema->num_fields * sizeof(bool));

	for (int i = 0; i < load->num_columns; i++)
	{
		const LoadColumn *column = &load->columns[i];
		int field = lake_find_field(schema->fields, schema->num_fields, column->name, i);

		if (field == FIELD_AMBIGUOUS)
			ereport(
			    ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
			    errmsg("several Parquet columns differ from \"%s\" in case alone", column->name));
		if (field < 0 || column->is_generated)
			continue;
		used[field] = true;
		add_column(input, column, schema->fields, field);
	}
	for (int i = 0; i < schema->num_fields; i++)
	{
		if (!used[i] && (!load->options.csv.ignore_extra_columns || input->base.num_columns == 0))
			ereport(
			    ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			    errmsg("Parquet column \"%s\" is not one that \"%s\" can take",
			           lake_printable(schema->fields[i].name),
			           RelationGetRelationName(load->relation)),
			    errhint("Option \"ignore_extra_columns\" leaves it out, if some others match."));
	}
}

static bool
next_batch(ParquetInput *input)
{
	Input *base = &input->base;

	/* The core's own errors name their file. */
	input->load->position.file = NULL;
	lake_check(cl_query_next(input->query, &input->num_rows));
	input->next_row = 0;
	if (input->num_rows == 0)
		return false;
	for (int i = 0; i < base->num_columns; i++)
		lake_check(cl_query_output(input->query, i, &input->columns[i].vector));
	lake_check(cl_query_output(input->query, base->num_columns, &input->row_ids));
	return true;
}

static void
locate_row(ParquetInput *input, uint32 row)
{
	LoadPosition *at = &input->load->position;
	cl_value id;

	cl_vector_value(&input->row_ids, row, &id);
	at->line = (id.int64 & ((INT64CONST(1) << ROW_ID_POSITION_BITS) - 1)) + 1;
	if (at->file == NULL || at->file_index != id.int64 >> ROW_ID_POSITION_BITS)
	{
		MemoryContext previous = MemoryContextSwitchTo(input->context);
		const char *path;
		int64_t num_rows;

		at->file_index = id.int64 >> ROW_ID_POSITION_BITS;
		lake_check(cl_snapshot_file(input->snapshot, at->file_index, &path, &num_rows));
		at->file = lake_printable(path);
		MemoryContextSwitchTo(previous);
	}
}

static InputStep
next_parquet_row(Input *base)
{
	ParquetInput *input = (ParquetInput *) base;
	uint32 row;

	if (unlikely(!input->has_columns))
	{
		input->has_columns = true;
		return INPUT_COLUMNS;
	}
	if (input->next_row == input->num_rows && !next_batch(input))
		return INPUT_END;
	row = input->next_row++;
	locate_row(input, row);
	base->num_unfinished = 0;
	for (int i = 0; i < base->num_columns; i++)
	{
		const ParquetColumn *column = &input->columns[i];
		cl_value *value = &base->values[i];

		cl_vector_value(&column->vector, row, value);
		if (!column->is_exact || (!value->is_null && !fits(base->columns[i], column, value)))
			input->unfinished[base->num_unfinished++] = i;
	}
	return INPUT_ROW;
}

static void
reparse(const LoadColumn *column, Datum datum)
{
	Oid function;
	Oid parameter;
	bool is_varlena;
	char *text;

	getTypeOutputInfo(column->base_type, &function, &is_varlena);
	text = OidOutputFunctionCall(function, datum);
	getTypeInputInfo(column->base_type, &function, &parameter);
	(void) OidInputFunctionCall(function, text, parameter, column->base_typmod);
}

static Datum
finish_parquet_value(Input *base, int index, bool *is_null)
{
	ParquetInput *input = (ParquetInput *) base;
	const ParquetColumn *column = &input->columns[index];
	const cl_value *value = &base->values[index];
	ExprContext *context = input->cast_context;
	Datum datum;

	context->caseValue_isNull = value->is_null;
	context->caseValue_datum = value->is_null ? (Datum) 0 : datum_read(column->reader, value);
	datum = ExecEvalExpr(column->cast, context, is_null);
	if (column->reparses && !*is_null)
		reparse(base->columns[index], datum);
	return datum;
}

Input *
parquet_input_open(Load *load, const char *key)
{
	ParquetInput *input = palloc0(sizeof(ParquetInput));
	cl_snapshot **snapshot = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	cl_source **source = LAKE_OWNER(cl_source, CurrentMemoryContext);
	cl_query **query = LAKE_OWNER(cl_query, CurrentMemoryContext);
	cl_snapshot_info info;

	if (load->options.csv_option != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"%s\" is for CSV, but the files are Parquet",
		               load->options.csv_option));
	lake_check(cl_snapshot_open(key, -1, snapshot));
	lake_check(cl_snapshot_describe(*snapshot, &info));
	lake_check(cl_source_create(*snapshot, NULL, source));
	lake_check(cl_query_create(query));

	input->unfinished = palloc(load->num_columns * sizeof(uint16));
	input->base =
	    (Input){.columns = (const LoadColumn **) palloc(load->num_columns * sizeof(void *)),
	            .values = palloc(load->num_columns * sizeof(cl_value)),
	            .unfinished = input->unfinished,
	            .next = next_parquet_row,
	            .finish = finish_parquet_value,
	            .num_files = info.num_files};
	input->load = load;
	input->context = CurrentMemoryContext;
	input->snapshot = *snapshot;
	input->query = *query;
	input->cast_context = CreateStandaloneExprContext();
	input->columns = palloc0(load->num_columns * sizeof(ParquetColumn));
	add_columns(input, cl_snapshot_schema(*snapshot));
	lake_check(cl_query_start(*query, *source, false));
	load->position.unit = "row";
	return &input->base;
}
