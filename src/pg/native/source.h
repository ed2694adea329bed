/* Opens native tables for reading. Everything is allocated in the current memory context. */
#pragma once

#include "pg/native/catalog.h"
#include "pg/relation.h"

/* The table's entry. Raises an error if it has none, or belongs to another database. */
extern NativeTable *source_table(Relation relation);

/* The schema of a snapshot; or, for NULL, the one that version 0 will have. */
extern const cl_schema *source_schema(Relation relation, const cl_snapshot *snapshot);

/* As LakeSource.fields. Raises an error unless the columns and the fields are the same. */
extern int *source_map_fields(Relation relation, const cl_schema *schema);

/* The rows of a version, which must be committed, without this transaction's changes or TIDs. */
extern LakeSource *native_open_version(Relation relation, int64 version);
