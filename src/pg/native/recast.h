/* Copies a native table's rows from the columns that it had to those that it has. */
#pragma once

#include "pg/write/writes.h"

/* A change of columns for which PostgreSQL would leave a heap's rows as they are. */
typedef struct Recast
{
	Relation relation; /* With the new columns. */
	TupleDesc before;
	const cl_schema *old_schema;
	const cl_schema *new_schema;
} Recast;

/* Whether a column's type is another, and whether some such change needs more than a relabeling. */
extern bool recast_changes_types(const Recast *recast);
extern bool recast_converts_values(Relation relation, TupleDesc before);

/* Whether old files would be wrong: they lack a default, or hold a value in another form. */
extern bool recast_needs_new_files(const Recast *recast);

/* Whether rows that are being written under the old schema can stay so. */
extern bool recast_keeps_layout(const Recast *recast);

/* Inserts every row of a source, as if before any command of the transaction. Returns how many. */
extern int64 recast_rows(const Recast *recast, const cl_source *source, TableWrites *writes);
