/* Opens native tables for reading. Everything is allocated in the current memory context. */
#pragma once

#include "pg/native/catalog.h"
#include "pg/relation.h"

/* The table's entry. Raises an error if it has none, or belongs to another database. */
extern NativeTable *source_table(Relation relation);

/* The schema of the newest version, or the one that version 0 will have. */
extern const cl_schema *source_newest_schema(Relation relation, const NativeTable *table);

/* As LakeSource.fields. Raises an error unless the columns and the fields are the same. */
extern int *source_map_fields(Relation relation, const cl_schema *schema);

/* The files of a committed version, or none for NO_VERSION, without pending rows. */
extern LakeSource *source_open_version(Relation relation, const NativeTable *table, int64 version);
