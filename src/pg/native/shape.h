/* A native table's columns, as a transaction that created, altered or rewrote it has left them. */
#pragma once

#include "access/tupdesc.h"
#include "utils/relcache.h"

#include "carbonlake.h"

/* Lives in writes_context(), and does not change once it is a table's. */
typedef struct TableShape
{
	const cl_schema *schema;

	/* For a table with committed versions; otherwise NULL. */
	cl_snapshot *snapshot; /* The newest of them, in these columns. */
	const int *origins;    /* Each field's index in that version, or -1. */

	cl_field_list partition_columns; /* For a table without. */
	bool same_rows;                  /* It was only rewritten, by VACUUM FULL. */
} TableShape;

/* The shape of a table that this transaction has registered. Checks its options. */
extern TableShape *shape_of_new_table(Relation relation);

/*
 * The shape that the relation's columns call for, which were `before` when it had its present
 * shape. Checks its options, and says in a notice which reader features it newly needs.
 */
extern TableShape *shape_after_change(Relation relation, TupleDesc before);

/* For each of `natts` attributes, its field under the columns `descriptor`, or -1. */
extern int *shape_number_fields(TupleDesc descriptor, int natts);
