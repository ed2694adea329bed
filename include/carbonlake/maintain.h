/* Compacting and vacuuming Delta tables, native and foreign. */
#pragma once

#include "carbonlake/change.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cl_compaction_mode {
  CL_COMPACT_WRITER, /* What is due in a table that is being written, in strictly bounded work. */
  CL_COMPACT_DUE,    /* What is due, which is more once the table has been left alone. */
  CL_COMPACT_MINOR,  /* Merges small files, and rewrites those with many deleted rows. */
  CL_COMPACT_MAJOR,  /* Sorts each partition and bucket as a whole. */
  CL_COMPACT_PURGE   /* Rewrites each file with a deleted row or a dropped column. */
} cl_compaction_mode;

typedef struct cl_compaction_request {
  cl_compaction_mode mode;
  const cl_write_options* options; /* Their partition columns and file prefix play no part. */
  bool keeps_layout;      /* The files supply the sort order and buckets that the options lack. */
  const char* partitions; /* JSON: an object of partition values, or an array of them. Or NULL. */
  int64_t budget_bytes;   /* 0 for no limit. One rewrite may exceed it. */
} cl_compaction_request;

typedef struct cl_file_totals {
  int64_t num_files;
  int64_t size_bytes;
  int64_t num_rows;
} cl_file_totals;

/* Copies the request. Its new files are deleted with it, unless a change of them has kept them. */
typedef struct cl_compaction cl_compaction;

cl_status cl_compaction_create(const cl_snapshot* base, const cl_compaction_request* request,
                               cl_compaction** out);
void cl_compaction_free(cl_compaction* compaction);

/* Chooses among the files that it has not rewritten, and gives their number and size. */
cl_status cl_compaction_plan(cl_compaction* compaction, cl_file_totals* out);

/* Rewrites the chosen files. Adds to the counters atomically. It needs no lock. */
cl_status cl_compaction_run(cl_compaction* compaction, const char* file_prefix, int64_t* files_done,
                            int64_t* bytes_done, int64_t* rows_done);

/*
 * Moves on to a later version. Rows that were deleted meanwhile are deleted from the new files too.
 * Where that cannot be, a rewrite is dropped and `complete` is false. Gives CL_CONFLICT if the
 * table's definition has changed.
 */
cl_status cl_compaction_catch_up(cl_compaction* compaction, const cl_snapshot* newest,
                                 bool* complete);

/* What its commit would remove and add. */
cl_status cl_compaction_count(const cl_compaction* compaction, int64_t* num_removed,
                              cl_file_totals* added);

/*
 * One change for compactions that have caught up with the same version. Where they overlap, the
 * later wins. NULL if there is nothing to commit, which a purge always has.
 */
cl_status cl_compaction_change(const cl_compaction* const* compactions, int count,
                               const char* user_name, uint64_t transaction_id, cl_change** out);

/* For how long the table promises other engines that a removed file stays. */
int64_t cl_snapshot_retention_millis(const cl_snapshot* snapshot);

cl_status cl_snapshot_lacks_checkpoint(const cl_snapshot* snapshot, bool* out);

/* Zero is the default of every member but `keep_version`. */
typedef struct cl_vacuum_rules {
  int64_t retain_millis; /* Every version that was the newest within this time stays. */
  int64_t
      log_retain_millis; /* The log stays this long too, unless a property gives another time. */
  int64_t keep_version;  /* So does this version, and every later one. */
  bool erases;           /* The newest version is a purge's: nothing else stays, even cached. */
  bool dry_run;          /* cl_vacuum_delete() will not be called, so nothing may be written. */

  /*
   * The files of these transactions stay. If no other server writes the table, the files of any
   * other below `next_transaction` that no version has are deleted at once.
   */
  int num_running;
  const uint64_t* running_transactions;
  uint64_t next_transaction;
  bool is_only_writer;
} cl_vacuum_rules;

typedef struct cl_vacuum cl_vacuum;

/* Lists a table's folder. No file that comes later is deleted. */
cl_status cl_vacuum_begin(const char* location, cl_vacuum** out);
void cl_vacuum_free(cl_vacuum* vacuum);

/*
 * Chooses the files to delete. After cl_vacuum_begin() the caller has looked up the transactions,
 * and then opened `newest`, which is in the log.
 */
cl_status cl_vacuum_plan(cl_vacuum* vacuum, const cl_snapshot* newest, const cl_vacuum_rules* rules,
                         cl_file_totals* out);

/* The path of a chosen file, relative to the location. Lasts as long as the handle. */
const char* cl_vacuum_path(const cl_vacuum* vacuum, int64_t index);

/* Adds to `files_done`, unless it is NULL, atomically. */
cl_status cl_vacuum_delete(cl_vacuum* vacuum, int64_t* files_done);

/* Deletes from a pre-aggregate's folder what belongs to no data file of `newest`. */
cl_status cl_preaggregate_sweep(const char* folder, const cl_snapshot* newest);

/* Empties this process's cache of files' contents and of snapshots. */
void cl_cache_clear(void);

#ifdef __cplusplus
}
#endif
