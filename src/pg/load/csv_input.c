/* Rows from CSV files. What the core leaves unfinished goes to the type's input function. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/lake.h"
#include "pg/load/load.h"
#include "pg/load/rejects.h"

typedef struct TextReader
{
	FmgrInfo function;
	Oid parameter;
	cl_text_kind kind;
} TextReader;

typedef struct CsvInput
{
	Input base;
	Load *load;
	MemoryContext context;
	const cl_load_files *files;
	cl_csv *csv;
	cl_csv_step step;
	TextReader *readers; /* For each of the table's columns. */
	bool has_columns;
	int64 rows_in_file;
} CsvInput;

static cl_text_kind
text_kind(const LoadColumn *column)
{
	Oid innermost = load_innermost_type(column->type);
	Oid type = column->base_type;
	char category;
	bool preferred;

	if (innermost == DATEOID || innermost == TIMESTAMPOID || innermost == TIMESTAMPTZOID)
		return CL_TEXT_DATES;
	if (type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
	    type == FLOAT8OID || type == NUMERICOID)
		return CL_TEXT_NUMBER;

	/* An empty text is a value of the types in these categories, or may be. */
	get_type_category_preferred(type, &category, &preferred);
	if (type != UUIDOID && type != JSONOID && type != JSONBOID &&
	    (category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM ||
	     category == TYPCATEGORY_BITSTRING || category == TYPCATEGORY_USER || type == CHAROID))
		return CL_TEXT_ANY;
	return CL_TEXT_OTHER;
}

static cl_csv_column
prepare_column(const LoadColumn *column, TextReader *reader)
{
	Oid function;

	getTypeInputInfo(column->type, &function, &reader->parameter);
	fmgr_info(function, &reader->function);
	reader->kind = text_kind(column);
	return (cl_csv_column){.name = lake_to_utf8(column->name),
	                       .generated = column->is_generated,
	                       .kind = reader->kind,
	                       .type = column->is_plain ? &column->exact : NULL,
	                       .max_bytes = column->max_bytes,
	                       .fraction_digits =
	                           reader->kind == CL_TEXT_DATES && column->base_typmod >= 0
	                               ? column->base_typmod
	                               : MAX_TIMESTAMP_PRECISION,
	                       .checks_null = DomainHasConstraints(column->type)};
}

/* The index of the column that option "columns" names for a field. */
static int
named_column(const Load *load, const char *name, const int *earlier, int num_earlier)
{
	int index = 0;

	while (index < load->num_columns && strcmp(load->columns[index].name, name) != 0)
		index++;
	if (index == load->num_columns)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("column \"%s\" of relation \"%s\" does not exist", name,
		               RelationGetRelationName(load->relation)));
	if (load->columns[index].is_generated)
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
		        errmsg("cannot load generated column \"%s\"", name));
	for (int i = 0; i < num_earlier; i++)
	{
		if (earlier[i] == index)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			        errmsg("column \"%s\" specified more than once", name));
	}
	return index;
}

static cl_csv_options
complete_options(const Load *load)
{
	const List *names = load->options.field_names;
	cl_csv_options options = load->options.csv;
	int *fields = palloc(list_length(names) * sizeof(int));
	long offset_seconds = 0;

	for (int i = 0; i < list_length(names); i++)
		fields[i] = list_nth(names, i) ? named_column(load, list_nth(names, i), fields, i) : -1;
	options.num_fields = list_length(names);
	options.field_columns = fields;
	options.ascii_only = GetDatabaseEncoding() != PG_UTF8;
	options.has_fixed_zone = pg_get_timezone_offset(session_timezone, &offset_seconds);
	options.zone_offset_seconds = (int) offset_seconds;
	return options;
}

static void
name_file(CsvInput *input)
{
	LoadPosition *at = &input->load->position;
	MemoryContext previous = MemoryContextSwitchTo(input->context);

	at->file_index = input->step.file;
	at->file = lake_printable(cl_load_files_key(input->files, input->step.file));
	MemoryContextSwitchTo(previous);
	input->rows_in_file = 0;
}

/* Returns whether they differ from the last file's. */
static bool
take_columns(CsvInput *input)
{
	Input *base = &input->base;
	bool differ = !input->has_columns || base->num_columns != input->step.num_columns;

	for (int i = 0; i < input->step.num_columns; i++)
	{
		const LoadColumn *column = &input->load->columns[input->step.columns[i]];

		differ = differ || base->columns[i] != column;
		base->columns[i] = column;
	}
	base->num_columns = input->step.num_columns;
	input->has_columns = true;
	return differ;
}

static void
reject_row(CsvInput *input)
{
	Load *load = input->load;
	MemoryContext previous = MemoryContextSwitchTo(load->row_context);

	if (input->step.bad_column >= 0)
		load->position.column = &load->columns[input->step.bad_column];
	if (!input->step.can_skip || !rejects_have_room(load))
		lake_report(ERROR, CL_INVALID_TEXT);
	rejects_add(load, lake_printable(cl_last_error()->message));
	MemoryContextSwitchTo(previous);
	MemoryContextReset(load->row_context);
	load->position.column = NULL;
	CHECK_FOR_INTERRUPTS();
}

static void
report_empty_rows(int64 count)
{
	if (count > 0)
		ereport(NOTICE,
		        errmsg_plural("left out %lld empty row", "left out %lld empty rows", count,
		                      (long long) count),
		        errhint("Option \"keep_empty_rows\" loads such rows as NULLs."));
}

static InputStep
next_csv_row(Input *base)
{
	CsvInput *input = (CsvInput *) base;
	LoadPosition *at = &input->load->position;
	const cl_csv_step *step = &input->step;

	for (;;)
	{
		cl_status status = cl_csv_next(input->csv, &input->step);

		at->line = step->line;
		base->read_bytes = step->read_bytes;
		if (unlikely(status != CL_OK))
		{
			name_file(input);
			lake_check(status);
		}
		at->row = step->text;
		input->rows_in_file++;
		switch (step->event)
		{
			case CL_CSV_ROW:
				base->values = step->values;
				base->num_unfinished = step->num_unfinished;
				base->unfinished = step->unfinished;
				return INPUT_ROW;
			case CL_CSV_BAD_ROW:
				reject_row(input);
				break;
			case CL_CSV_FILE:
				name_file(input);
				if (take_columns(input))
					return INPUT_COLUMNS;
				break;
			case CL_CSV_END:
				at->file = NULL;
				report_empty_rows(step->num_empty_rows);
				return INPUT_END;
		}
	}
}

static Datum
finish_csv_value(Input *base, int index, bool *is_null)
{
	CsvInput *input = (CsvInput *) base;
	const LoadColumn *column = base->columns[index];
	TextReader *reader = &input->readers[column - input->load->columns];
	cl_bytes bytes = base->values[index].bytes;
	char *text = NULL;

	*is_null = base->values[index].is_null;
	if (!*is_null)
	{
		input->load->position.value = bytes;
		text = pnstrdup(bytes.data, bytes.size);
		if (GetDatabaseEncoding() != PG_UTF8)
			text = pg_any_to_server(text, (int) bytes.size, PG_UTF8);
	}
	return InputFunctionCall(&reader->function, text, reader->parameter, column->typmod);
}

static bool
is_word_for_null(const char *text)
{
	static const char *const words[] = {"null", "\\N", "na", "n/a", "#n/a", "none", "nan", "-"};

	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (pg_strcasecmp(text, words[i]) == 0)
			return true;
	}
	return false;
}

static void
suggest_csv_option(const Input *base)
{
	const CsvInput *input = (const CsvInput *) base;
	const LoadPosition *at = &input->load->position;
	const char *text = load_printable(at->value, NAMEDATALEN);
	cl_text_kind kind = input->readers[at->column - input->load->columns].kind;
	bool has_digit = strpbrk(text, "0123456789") != NULL;

	if (is_word_for_null(text))
		errhint("If that stands for NULL, give it as option \"null\".");
	else if (input->rows_in_file == 1 && !input->step.has_header && !has_digit)
		errhint("If that line is a header with other names, set option \"header\" to true.");
	else if (kind == CL_TEXT_NUMBER && has_digit && strpbrk(text, ", '?\xa0\xaf") != NULL)
		errhint("Options \"decimal_comma\" and \"thousands\" say how numbers are written.");
	else if (kind == CL_TEXT_DATES && has_digit)
		errhint("Option \"date_format\" says how dates are written.");
}

Input *
csv_input_open(Load *load, const cl_load_files *files, const cl_load_info *info)
{
	CsvInput *input = palloc0(sizeof(CsvInput));
	cl_csv_column *columns = palloc(load->num_columns * sizeof(cl_csv_column));
	cl_csv **csv = LAKE_OWNER(cl_csv, CurrentMemoryContext);
	cl_csv_options options = complete_options(load);

	input->base =
	    (Input){.columns = (const LoadColumn **) palloc(load->num_columns * sizeof(void *)),
	            .next = next_csv_row,
	            .finish = finish_csv_value,
	            .suggest = suggest_csv_option,
	            .num_files = info->num_files,
	            .size_bytes = info->size_bytes};
	input->load = load;
	input->context = CurrentMemoryContext;
	input->files = files;
	input->readers = palloc(load->num_columns * sizeof(TextReader));
	for (int i = 0; i < load->num_columns; i++)
		columns[i] = prepare_column(&load->columns[i], &input->readers[i]);
	lake_check(cl_csv_open(files, columns, load->num_columns, &options, csv));
	input->csv = *csv;
	load->position.unit = "line";
	return &input->base;
}
