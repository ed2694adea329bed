/* The options of a native table. They live in pg_class.reloptions, beside PostgreSQL's own. */
#pragma once

#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "carbonlake.h"

typedef struct NativeOptions
{
	const char *location;   /* As the user wrote it, or NULL. */
	cl_write_options write; /* Without its paths. */
} NativeOptions;

/* Moves our options out of a list of DefElem, and returns them. */
extern List *options_extract(List **definitions);

/* Adds options to a relation's, and makes the change visible. */
extern void options_store(Oid relid, List *definitions);

/* Reads a table's options into the current memory context. A bad one is an error that names it. */
extern NativeOptions options_read(Relation relation, const cl_schema *schema);
