/* What the files of this folder share. */
#pragma once

#include "fmgr.h"

#include "pg/compat.h"
#include "pg/types/types.h"

#define MAX_DECIMAL_DIGITS 38

/* Money is an integer whose scale depends on lc_monetary. Files always show that of locale C. */
#define MONEY_SCALE 2

#define UUID_TEXT_LENGTH 36

typedef Datum (*ReadFunction)(const DatumReader *reader, const cl_value *value);
typedef void (*WriteFunction)(const DatumWriter *writer, Datum datum, cl_value *out);

struct DatumReader
{
	ReadFunction read;
	const char *column;
	Oid type; /* Never a domain. */
	int32 typmod;

	int scale;
	int128 limit; /* Unless 0, magnitudes stay below it; for times, the step between values. */
	void *state;  /* Whatever else `read` needs. */
};

struct DatumWriter
{
	WriteFunction write;
	const char *column;
	Oid type; /* Never a domain. */
	int32 typmod;

	bool partial; /* Some field of a struct within the data has no attribute. */
	int scale;
	int128 limit; /* Magnitudes stay below it. */
	void *state;  /* Whatever else `write` needs. */
};

/* schema.c */

/* The element type of an ordinary array type, or InvalidOid. */
extern Oid array_element_type(Oid type);

/* The type that stores a PostgreSQL type. An error, if there is none, names `column`. */
extern cl_type storage_type(const char *column, Oid type, int32 typmod);

/* The type that `stored` reads as, leaving aside any recorded PostgreSQL type. */
extern void natural_type(const cl_type *stored, Oid *type, int32 *typmod);

/* A list's element. Delta has no place for its PostgreSQL type, so it takes the list's. */
extern cl_field list_element(const cl_field *list);

/*
 * For each field of a struct, the index of the attribute of the same name, or -1. Raises an error
 * if an attribute has no field.
 */
extern int *match_attributes(const char *column, const cl_field *structure, TupleDesc descriptor);

extern void report_type_mismatch(const char *column, const cl_field *stored, Oid type, int32 typmod)
    pg_attribute_noreturn();

/* writer.c */

extern void report_unstorable(const DatumWriter *writer, Datum datum, int sqlstate,
                              const char *reason) pg_attribute_noreturn();

/* narrowing_writer.c. Leaves the writer without a function if its type is no wider `stored`. */

extern void narrowing_writer_init(DatumWriter *writer, const cl_type *stored);

/* numeric.c */

extern int128 power_of_ten(int exponent);

/* False if the typmod sets no precision. */
extern bool numeric_typmod_parts(int32 typmod, int *precision, int *scale);
extern int32 numeric_typmod(int precision, int scale);

/* text_form.c */

/* Checks text from a file, and returns it in the database's encoding. May return the argument. */
extern cl_bytes text_from_utf8(const char *column, cl_bytes text);
extern cl_bytes text_to_utf8(const char *column, cl_bytes text);

/* Converts between a type and text, in a way that no setting of the session changes. */
typedef struct TextForm TextForm;

extern TextForm *text_form_create(const char *column, Oid type, int32 typmod);
extern Datum text_form_parse(TextForm *form, cl_bytes utf8);
extern cl_bytes text_form_print(TextForm *form, Datum datum);

/* Nested values. Each function fills in the function and state of a reader or writer. */

extern void array_reader_init(DatumReader *reader, const cl_field *list);
extern void composite_reader_init(DatumReader *reader, const cl_field *structure);
extern void json_reader_init(DatumReader *reader, const cl_field *nested);
extern void array_writer_init(DatumWriter *writer, const cl_field *list);
extern void composite_writer_init(DatumWriter *writer, const cl_field *structure);
extern void json_writer_init(DatumWriter *writer, const cl_field *nested);

static inline bool
is_nested(const cl_type *type)
{
	return type->id == CL_LIST || type->id == CL_MAP || type->id == CL_STRUCT;
}

static inline bool
uuid_hyphen_precedes(int byte)
{
	return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

/* The payload of a varlena. Copies only what is compressed or out of line. */
static inline cl_bytes
varlena_bytes(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	if (unlikely(VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)))
		value = pg_detoast_datum_packed(value);
	return (cl_bytes){VARSIZE_ANY_EXHDR(value), VARDATA_ANY(value)};
}
