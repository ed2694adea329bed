/* Finds the files of a bulk load, and reads CSV. Parquet is read through a snapshot. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_load_format { CL_LOAD_CSV, CL_LOAD_PARQUET, CL_LOAD_ANY } cl_load_format;

/* The files that a file's name, a folder or a glob stands for. */
typedef struct cl_load_files cl_load_files;

typedef struct cl_load_info {
  cl_load_format format;
  int64_t num_files; /* These two are known for CSV only. */
  int64_t size_bytes;
} cl_load_info;

cl_status cl_load_files_find(const char* location, cl_load_format format, cl_load_files** out,
                             cl_load_info* info);
void cl_load_files_free(cl_load_files* files);

/* The key of a CSV file. It lasts as long as `files`. */
const char* cl_load_files_key(const cl_load_files* files, int64_t index);

/* What a column's text is like. An empty field is NULL in all but CL_TEXT_ANY. */
typedef enum cl_text_kind {
  CL_TEXT_ANY,
  CL_TEXT_NUMBER,
  CL_TEXT_DATES,
  CL_TEXT_OTHER
} cl_text_kind;

typedef struct cl_csv_column {
  const char* name;
  bool generated; /* No file may have it. */
  cl_text_kind kind;
  /* The core parses the common spellings of this type. NULL leaves every value to the caller. */
  const cl_type* type;
  size_t max_bytes;    /* Of a string that the core takes. */
  int fraction_digits; /* Of a timestamp. */
  bool checks_null;    /* NULLs are left to the caller too. */
} cl_csv_column;

typedef enum cl_choice { CL_AUTO, CL_NO, CL_YES } cl_choice;

/* Texts are UTF-8. */
typedef struct cl_csv_options {
  char delimiter; /* 0 to recognize it. */
  char quote;     /* 0 for none. */
  char escape;
  cl_choice header;
  cl_choice trim;
  const char* encoding; /* These three may be NULL. */
  const char* date_format;
  const char* thousands;
  bool decimal_comma;
  uint32_t skip_lines;
  int num_null_texts;
  const char* const* null_texts;
  bool quoted_nulls;
  bool keep_empty_rows;
  bool ignore_extra_columns;
  int num_fields;           /* 0 unless the files' fields are given. */
  const int* field_columns; /* -1 leaves one out. */

  bool ascii_only;     /* Other strings are left to the caller. */
  bool has_fixed_zone; /* Otherwise so are timestamps that lack a zone and need one. */
  int zone_offset_seconds;
} cl_csv_options;

typedef struct cl_csv cl_csv;

cl_status cl_csv_open(const cl_load_files* files, const cl_csv_column* columns, int num_columns,
                      const cl_csv_options* options, cl_csv** out);
void cl_csv_free(cl_csv* csv);

typedef enum cl_csv_event { CL_CSV_FILE, CL_CSV_ROW, CL_CSV_BAD_ROW, CL_CSV_END } cl_csv_event;

/* What it points to lasts until the next step. */
typedef struct cl_csv_step {
  cl_csv_event event;
  int64_t file; /* These two also say where a call failed. */
  int64_t line; /* 0 for none in particular. */
  int64_t read_bytes;

  /* CL_CSV_FILE: the columns that the file has, ascending. */
  int num_columns;
  const int* columns;
  bool has_header;

  /*
   * CL_CSV_ROW: a value for each of those, which the caller may change. The unfinished ones are
   * left to the caller, and hold their text or are NULL.
   */
  cl_value* values;
  int num_unfinished;
  const uint16_t* unfinished;
  cl_bytes text; /* Of a bad row too. */

  /* CL_CSV_BAD_ROW: cl_last_error() says what is wrong. */
  int bad_column; /* Or -1. */
  bool can_skip;

  /* CL_CSV_END: the rows that were dropped as empty, but could have been rows of NULLs. */
  int64_t num_empty_rows;
} cl_csv_step;

/* Sets the members that concern the event. After a failure, free the handle. */
cl_status cl_csv_next(cl_csv* csv, cl_csv_step* step);

#ifdef __cplusplus
}
#endif
