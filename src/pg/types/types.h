/* PostgreSQL's types and Datums, to and from the core's. */
#pragma once

#include "access/tupdesc.h"

#include "carbonlake.h"

/* The days and microseconds from the core's epoch, 1970, to PostgreSQL's, 2000. */
#define EPOCH_SHIFT_DAYS INT64CONST(10957)
#define EPOCH_SHIFT_MICROS (EPOCH_SHIFT_DAYS * INT64CONST(86400000000))

/*
 * Whether a type, or a domain's base type, is stored as a scalar of the core that means the same:
 * boolean, the integers and floats, numeric(p,s) with 0 <= s <= p <= 38, date, both timestamps,
 * text, varchar and bytea. Only these can be computed on in the core. A column of such a type is
 * always read as `out`.
 */
extern bool lake_exact_type(Oid type, int32 typmod, cl_type *out);

/*
 * Whether `test` is true of the type, or of one that it is made of, however deep in arrays, ranges
 * and composites. It is given each type before its parts, and base types in place of domains.
 */
extern bool lake_type_has_part(Oid type, bool (*test)(Oid part));

/* The schema that a native table stores: a field for each attribute that is not dropped. */
extern cl_schema *lake_schema_from_tupdesc(TupleDesc descriptor);

/*
 * The type that a column over `stored` gets when nobody declares one. A recorded PostgreSQL type is
 * used if it exists here, the user may use it, and it is stored in that way. Not for parallel mode.
 */
extern void lake_infer_type(const cl_field *stored, Oid *type, int32 *typmod);

/* Whether datum_reader_create() would succeed. Not for parallel mode. */
extern bool lake_type_can_read(const cl_field *stored, Oid type, int32 typmod);

#define FIELD_MISSING (-1)
#define FIELD_AMBIGUOUS (-2)

/*
 * The index of the field called `name`, which is in the database's encoding; failing that, of the
 * only one that differs from it in case alone. `guess` is the index to try first.
 */
extern int lake_find_field(const cl_field *fields, int num_fields, const char *name, int guess);

/* Turns the core's values into Datums of one type. */
typedef struct DatumReader DatumReader;

/*
 * Prepares to read `stored` as the given type, or raises an error that names the column and both
 * types. Sets `read_as` to the type to ask the core for. Allocates in the current memory context.
 * The children of a nested `stored` must outlive the reader. A domain's constraints are not
 * checked.
 */
extern DatumReader *datum_reader_create(const char *column, const cl_field *stored, Oid type,
                                        int32 typmod, cl_type *read_as);

/*
 * Converts a value that is not NULL, in the current memory context. Raises an error if the type
 * cannot hold it.
 */
extern Datum datum_read(const DatumReader *reader, const cl_value *value);

/* Turns Datums of one type into the core's values. */
typedef struct DatumWriter DatumWriter;

/* Takes every pair of types that datum_reader_create() does, if Delta has `stored`. */
extern DatumWriter *datum_writer_create(const char *column, const cl_field *stored, Oid type,
                                        int32 typmod);

/* Whether the type lacks an attribute for some field of a struct, which is then written as NULL. */
extern bool datum_writer_is_partial(const DatumWriter *writer);

/*
 * Converts a Datum that is not NULL, and may be toasted. Bytes point into it or into the current
 * memory context. Raises an error if it cannot be stored exactly.
 */
extern void datum_write(const DatumWriter *writer, Datum datum, cl_value *out);

/* A numeric of display scale `scale`, whose digits are those of `unscaled`. */
extern Datum numeric_from_unscaled(int128 unscaled, int scale);

/* The reverse. False for NaN, infinity, more than 38 digits, or digits beyond `scale`. */
extern bool numeric_to_unscaled(Datum numeric, int scale, int128 *out);
