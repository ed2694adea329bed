/* The options of a native table. They live in pg_class.reloptions, beside PostgreSQL's own. */
#pragma once

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

#include "carbonlake.h"

typedef struct NativeOptions
{
	const char *location;    /* As the user wrote it, or NULL. */
	const char *server;      /* Its name, which nobody has looked up yet, or NULL. */
	int64 flush_interval_us; /* 0 if the table does not stream. */
	int64 retention_us;
	bool auto_maintenance;
	cl_write_options write; /* Without its paths. */
} NativeOptions;

/* Whether the name is that of a table option. */
extern bool options_is_ours(const DefElem *definition);

/* Moves our options out of a list of DefElem, and returns them. */
extern List *options_extract(List **definitions);

/* Cuts `text` in place at each semicolon outside double quotes, and returns the pieces. */
extern List *options_split_groups(char *text);

/* The relation's options, ours and PostgreSQL's, as a list of DefElem. */
extern List *options_stored(Oid relid);

/* Replaces them, and makes the change visible. */
extern void options_replace(Oid relid, List *definitions);

/* The same, but adds options that the relation lacks. */
extern void options_store(Oid relid, List *definitions);

/*
 * Parses our options in a list of DefElem, and passes over others. `fields` is as
 * LakeSource.fields. If the last three arguments are NULL, column names are not looked up, and the
 * result has none. A bad option is an error that names it.
 */
extern NativeOptions options_parse(List *definitions, Relation relation, const cl_schema *schema,
                                   const int *fields);

/* Reads a table's options into the current memory context. A bad one is an error that names it. */
extern NativeOptions options_read(Relation relation, const cl_schema *schema);

/* The same for a lake table of either kind, without opening it. The result names no columns. */
extern NativeOptions options_without_columns(Oid relid);
