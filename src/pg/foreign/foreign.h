/* What the parts of the foreign-data wrapper share. */
#pragma once

#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "lib/stringinfo.h"

#include "pg/relation.h"
#include "pg/store/access.h"

#define NEWEST_VERSION (-1)

/* What a foreign table points at. */
typedef struct TableAddress
{
	const char *location; /* In the database's encoding. */
	int64 version;
	const char *key;      /* For the core, with the current user's reach. */
	const char *identity; /* The key before it is confined. */
	Oid relid;            /* May be invalid. */
} TableAddress;

/* address.c */

/* How the current user reaches a foreign table's data. */
extern TableAddress table_address(Relation relation);
extern TableAddress foreign_address(Oid relid);

/* The newest version at a location that the current user has the right to name. */
extern TableAddress named_address(const char *location, const ForeignServer *server);

extern TableAddress copy_address(MemoryContext context, TableAddress address);

/* Whether what was read or written through one address may be shown through the other. */
extern bool same_data(TableAddress a, TableAddress b);

/* handler.c */

/* For a ddl_command_end trigger: the command's foreign lake table, opened, or NULL. */
extern Relation open_command_table(void);

/* The server of this wrapper called `name`, or the local one if that is NULL. */
extern ForeignServer *find_lake_server(const char *name);

/* The same, but checks USAGE. */
extern ForeignServer *usable_server(const char *name);

/* options.c */

/* Gives only the location and the version. */
extern TableAddress parse_address(List *options);

extern bool allows_outside_files(List *options);

/* Whether the options let the table be written, and ask for a missing one to be created. */
extern bool table_is_updatable(Relation relation);
extern bool table_is_created(Relation relation);

/* How the options ask for files to be written, in the current memory context. Without paths. */
extern cl_write_options table_write_options(Relation relation, const cl_schema *schema);

/* The name that an attribute has in the data. */
extern const char *data_column_name(Relation relation, AttrNumber attnum);

/* The folder that IMPORT FOREIGN SCHEMA names. Checks its options, and the right to name it. */
extern const char *import_folder(const ImportForeignSchemaStmt *statement);

/* snapshot.c. A snapshot lasts as long as the current memory context. */

/*
 * The table as it is now; or as this transaction first saw it, above READ COMMITTED; or as it was
 * when this transaction first removed rows.
 */
extern cl_snapshot *open_snapshot(TableAddress address);

/*
 * The same, but every call under one MVCC snapshot gets the same version, for as long as the
 * memory context of an earlier one lasts. That context must not outlive the running query.
 */
extern cl_snapshot *open_statement_snapshot(TableAddress address);

/* For the planner. The query that it plans then sees the same version, without asking again. */
extern cl_snapshot *open_planning_snapshot(TableAddress address);

extern void snapshots_init(void);

/* source.c */

/* The index of an attribute's field, or FIELD_MISSING. */
extern int find_attribute_field(Relation relation, AttrNumber attnum, const cl_schema *schema);

/* As LakeSource.fields. */
extern int *match_columns(Relation relation, const cl_schema *schema);

/* The same, but raises an error unless each column has a field of its own, which it can hold. */
extern int *match_written_columns(Relation relation, const cl_schema *schema);

/* Raises an error unless the columns and the options suit the data. */
extern void check_declared_columns(Relation relation);

/* modify.c */

extern void add_modify_callbacks(FdwRoutine *routine);

/* A BulkDeleteOpener. */
extern struct TableWrites *open_for_bulk_delete(Relation relation, Snapshot snapshot);

/* Replaces all rows with those of `restored`, or with none if that is NULL. */
extern void foreign_replace_rows(Relation relation, const cl_snapshot *restored);

/* commit.c */

extern void commit_register(void);

/* The name, in UTF-8, under which the log records the current user. */
extern const char *committing_user(void);

/* create.c */

/* Starts a Delta table with a new foreign table's columns, unless its location has one. */
extern void create_if_missing(Relation relation);

/* functions.c */

extern char *optional_text(FunctionCallInfo fcinfo, int index);
extern void require_argument(FunctionCallInfo fcinfo, int index, const char *name);
extern void run_ddl(const char *sql);

/* Raises an error unless the current user owns the table, and it is a lake table of that kind. */
extern Relation open_own_table(Oid relid, LOCKMODE lock, bool (*is_of_kind)(Relation),
                               const char *kind);

/* analyze.c */

extern bool foreign_analyze(Relation relation, AcquireSampleRowsFunc *acquire, BlockNumber *pages);

/* import.c */

extern List *foreign_import(ImportForeignSchemaStmt *statement, Oid server);

/* columns.c */

/* A type's name in SQL, under the current search_path, for a column over `field`. */
extern const char *inferred_type_name(const cl_field *field);

/*
 * Column definitions in SQL, one for each field that `skip`, unless NULL, does not mark. Their
 * names avoid those in `taken`, a list of C strings.
 */
extern List *define_columns(const cl_schema *schema, const bool *skip, List *taken);

/* The CREATE FOREIGN TABLE statement for all columns at `address`. Opens the data. */
extern char *create_table_statement(const char *namespace, const char *name, const char *server,
                                    TableAddress address);
