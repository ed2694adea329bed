/*
 * What the parts of carbonlake.load() share. An Input gives rows in the core's form, with some
 * values left unfinished. They go straight to the table's pending rows if nothing of PostgreSQL's
 * needs to see them, and through an INSERT plan otherwise.
 */
#pragma once

#include "datatype/timestamp.h"
#include "utils/jsonb.h"
#include "utils/relcache.h"

#include "carbonlake/load.h"

typedef struct LoadOptions
{
	cl_load_format format;
	const char *server;
	int64 max_errors;
	cl_csv_options csv;
	List *field_names;      /* For each field of a file: a column's name, or NULL. */
	const char *csv_option; /* One that was given, and is for CSV only. */
} LoadOptions;

typedef struct LoadColumn
{
	const char *name;
	AttrNumber attnum;
	Oid type;
	int32 typmod;
	bool is_generated;

	/* Under any domains. */
	Oid base_type;
	int32 base_typmod;

	/* Whether the core has a type, `exact`, that means the same, and no domain constrains it. */
	bool is_plain;
	cl_type exact;
	size_t max_bytes; /* A string of no more is surely short enough. */
} LoadColumn;

typedef enum InputStep
{
	INPUT_ROW,
	INPUT_COLUMNS, /* The rows from here on have other columns. Comes first. */
	INPUT_END
} InputStep;

typedef struct Input Input;

struct Input
{
	/* Ascending. */
	int num_columns;
	const LoadColumn **columns;

	/*
	 * The present row. A value for each column, which the caller may change: in the column's exact
	 * type, unless it is NULL or listed as unfinished.
	 */
	cl_value *values;
	int num_unfinished;
	const uint16 *unfinished;

	InputStep (*next)(Input *input);

	/* Makes a Datum of the column's type from an unfinished value, or raises an error. */
	Datum (*finish)(Input *input, int index, bool *is_null);

	/* For an error's context: adds a hint on the value at hand, if there is one. May be NULL. */
	void (*suggest)(const Input *input);

	int64 num_files;
	int64 size_bytes;
	int64 read_bytes;
};

/* What the load is working on, for errors. */
typedef struct LoadPosition
{
	int64 file_index;
	const char *file; /* Ready for showing. NULL before the first and after the last. */
	const char *unit; /* What `line` counts. */
	int64 line;
	const LoadColumn *column;
	cl_bytes value; /* These two are UTF-8, or have no data. */
	cl_bytes row;
} LoadPosition;

typedef struct Load
{
	Relation relation;
	LoadOptions options;
	int num_columns;
	LoadColumn *columns; /* Those that are not dropped. */

	Input *input;
	InputStep step;
	LoadPosition position;
	MemoryContext row_context; /* Reset before each row. */

	TimestampTz started_at;
	int64 num_loaded;
	int64 num_rejected;
} Load;

/* options.c */

/* `given` may be NULL. */
extern LoadOptions load_parse_options(Jsonb *given);

/* columns.c */

extern void load_describe_columns(Load *load);

/* Raises an error unless the current user may insert into the input's columns. */
extern void load_check_columns(const Load *load);

/* Whether the type, or any type within it, is a domain with constraints. */
extern bool load_has_checked_domain(Oid type);

/* The type of an array's elements or a range's bounds, at any depth, or else the base type. */
extern Oid load_innermost_type(Oid type);

/* csv_input.c and parquet_input.c. An input lasts as long as the current memory context. */

extern Input *csv_input_open(Load *load, const cl_load_files *files, const cl_load_info *info);
extern Input *parquet_input_open(Load *load, const char *key);

/* load.c */

/* Moves to the next row. False at the end, or before rows with other columns. */
extern bool load_next_row(Load *load);

/* Input.finish, which errors then refer to until load_leave_value(). */
extern Datum load_finish_value(Load *load, int index, bool *is_null);
extern void load_leave_value(Load *load);

/* The start of some text from a file, with a question mark for what is invalid here. */
extern char *load_printable(cl_bytes text, size_t max_bytes);

/* direct.c and insert_plan.c. Each takes rows for as long as load_next_row() gives them. */

/* False, having taken none, if PostgreSQL must see each row. */
extern bool direct_insert_rows(Load *load);
extern void plan_insert_rows(Load *load);
