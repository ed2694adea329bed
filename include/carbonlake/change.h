/* New versions of Delta tables, native and foreign. */
#pragma once

#include "carbonlake/deletions.h"
#include "carbonlake/table.h"
#include "carbonlake/write.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_rule_kind {
  CL_RULE_CHECK,     /* Must be true: unlike PostgreSQL, Delta rejects NULL. */
  CL_RULE_INVARIANT, /* Must be true. */
  CL_RULE_GENERATED  /* Field `field` must not be distinct from it. */
} cl_rule_kind;

typedef struct cl_rule {
  cl_rule_kind kind;
  const char* name;       /* Of the constraint, or else of the column. */
  int field;              /* The top-level field, or -1 for a CHECK constraint. */
  const char* expression; /* In Spark's SQL. Untrusted. */
} cl_rule;

/* What a writer must know and enforce. NOT NULL is in the schema. */
typedef struct cl_write_rules {
  int num_rules;
  const cl_rule* rules;
  int num_partition_fields;
  const int* partition_fields; /* Indexes in the schema, in the order of the folders. */
  bool managed;                /* It is some database's native table. */
  bool vectors_declined;       /* delta.enableDeletionVectors is false, and not merely unset. */
} cl_write_rules;

/*
 * Gives CL_UNSUPPORTED, naming the feature, unless we can append to the table and, if
 * `removes_rows`, delete from it. The rules last until the next call of this function.
 */
cl_status cl_snapshot_write_rules(const cl_snapshot* snapshot, bool removes_rows,
                                  cl_write_rules* out);

/* A table property, or NULL. Lasts as long as the handle. */
const char* cl_snapshot_property(const cl_snapshot* snapshot, const char* name);

/* The ID in the table's metadata, or NULL for plain Parquet. Lasts as long as the handle. */
const char* cl_snapshot_table_id(const cl_snapshot* snapshot);

/*
 * Which commits since a change's base conflict with it. At every level: those that change a file
 * that it deletes from, the columns, the partitioning or the constraints.
 */
typedef enum cl_isolation {
  CL_ISOLATION_FILES, /* No others. For native tables, whose writers queue. */
  /*
   * Also those that add files to a partition that it deletes from, and are not blind appends. If
   * it empties or restores the table, as at the next level.
   */
  CL_ISOLATION_WRITE_SERIALIZABLE,
  CL_ISOLATION_SERIALIZABLE /* Also any that adds or removes a row. */
} cl_isolation;

typedef enum cl_ownership {
  CL_OWNERSHIP_KEEP,   /* A new table is a plain one. */
  CL_OWNERSHIP_MANAGE, /* Makes the table native: for CREATE, adopt and reclaim. */
  CL_OWNERSHIP_RELEASE /* Drops the features and the carbonlake.owner properties of a native one. */
} cl_ownership;

/* Zero is the default of every member. */
typedef struct cl_change_request {
  /* The version at which the transaction first changed the table; NULL to create one. */
  const cl_snapshot* base;
  cl_isolation isolation;

  /* Delta's name. NULL picks one by what the change does. */
  const char* operation;
  int num_parameters;
  const char* const* parameters; /* Name and value in turn. */
  const char* user_name;
  uint64_t transaction_id; /* The full one, if any. It goes into the names of vectors' files. */
  /* Deleted rows that have a new version in `files`. The other metrics follow from it. */
  int64_t num_updated_rows;

  /* For a new table. A NULL UUID means a random one. */
  const char* location;
  const char* table_uuid;
  const cl_schema* schema;
  int num_partition_fields;
  const int* partition_fields;

  /* To change the columns: what cl_snapshot_redefine() made of `base`. */
  const cl_snapshot* redefined;

  cl_ownership ownership;
  int num_properties;
  const char* const* properties; /* Name and value in turn. A NULL value unsets. Others stay. */

  /* These apply in order: the table is emptied, or given the files of `restored`; ... */
  bool remove_all;
  const cl_snapshot* restored;
  /* ... rows are deleted, by deletion vectors unless cl_deletions_rewrite() was called; ... */
  const cl_deletions* deletions;
  /* ... and files are added. They remain the caller's to keep or delete. */
  int num_files;
  const cl_data_file* files;
  /* These leave the table. The version before this one, of the same transaction, adds them. */
  int num_superseded;
  const cl_data_file* superseded;
  /* The rows only move between files, so readers of the table's changes may skip the commit. */
  bool same_rows;
} cl_change_request;

/* A commit that is ready but for its version. Copies what it needs of the request. */
typedef struct cl_change cl_change;

/* Does the slow work, which needs no lock: writes and syncs deletion vectors. */
cl_status cl_change_prepare(const cl_change_request* request, cl_change** out);

/* Deletes the vectors that it wrote, unless its files are to be kept. */
void cl_change_free(cl_change* change);

typedef struct cl_change_result {
  int64_t version;
  cl_bytes actions; /* Last until the next call on the change. */
  int64_t num_rows; /* These three are the table's totals after the commit. */
  int64_t num_files;
  int64_t size_bytes;
  bool enabled_vectors; /* This commit adds the reader feature deletionVectors. */
  bool checkpoint_due;  /* Call cl_log_checkpoint() once the version is in the log. */
} cl_change_result;

/*
 * For a native table: writes out the change as the version after `newest`, which is NULL for a new
 * table, or gives CL_CONFLICT. Touches no file. Call cl_change_keep_files() once it has committed.
 */
cl_status cl_change_format(cl_change* change, const cl_snapshot* newest, cl_change_result* out);
void cl_change_keep_files(cl_change* change);

/*
 * For a foreign table: puts the change in the log as the next version, trying again after each race
 * that it loses without a conflict. Creating a table that exists gives CL_ALREADY_EXISTS. A managed
 * table is refused, unless the request changes ownership.
 */
cl_status cl_change_commit(cl_change* change, cl_change_result* out);

/*
 * Whether the commit is in the log, or may be, as after a write that failed and could not be read
 * back. The caller must then keep its data files, even if cl_change_commit() failed.
 */
bool cl_change_may_have_committed(const cl_change* change);

/*
 * Writes a checkpoint of a version that is in the log, and _last_checkpoint. Succeeds if there is
 * one already. A failure harms nothing, so it deserves only a warning.
 */
cl_status cl_log_checkpoint(const char* location, int64_t version);

#ifdef __cplusplus
}
#endif
