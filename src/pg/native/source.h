/* Opens native tables for reading. Everything is allocated in the current memory context. */
#pragma once

#include "pg/native/catalog.h"
#include "pg/relation.h"

/* The table's entry. Raises an error if it has none, or is of another database or session. */
extern NativeTable *source_table(Relation relation);

/*
 * A committed version in the table's present columns, or NULL for NO_VERSION. It may belong to the
 * transaction. Raises a serialization failure if its rows cannot be shown in those columns.
 */
extern cl_snapshot *source_open_snapshot(Relation relation, const NativeTable *table,
                                         int64 version);

/* Whether a version, in the columns that it had, has a field of a later one. */
extern bool source_had_column(const cl_snapshot *past, const cl_field *field);

/*
 * The table's schema, with this transaction's changes. `snapshot` is its newest version, or a
 * result of source_open_snapshot(), and may be NULL.
 */
extern const cl_schema *source_schema(Relation relation, const cl_snapshot *snapshot);

/* As LakeSource.fields. Raises an error unless the columns and the fields are the same. */
extern int *source_map_fields(Relation relation, const cl_schema *schema);
