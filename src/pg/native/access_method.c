/* The table access method. Its relation file stays empty: the rows are in the table's folder. */
#include "postgres.h"

#include "access/multixact.h"
#include "access/xact.h"
#include "catalog/storage.h"
#include "catalog/storage_xlog.h"
#include "fmgr.h"
#include "optimizer/plancat.h"
#include "pgstat.h"
#include "storage/smgr.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/maintenance/maintain.h"
#include "pg/native/changes.h"
#include "pg/native/commit.h"
#include "pg/native/guard.h"
#include "pg/native/rewrite.h"
#include "pg/native/rows.h"
#include "pg/native/scan.h"
#include "pg/relation.h"

static void
finish_bulk_insert(Relation relation, int options)
{
	if (changes_writes(relation) != NULL)
		writes_end_load(changes_writes(relation), FirstCommandId);
}

/* An unlogged table's rows are as durable as any others, but a crash resets its empty file. */
static void
create_file(const RelFileLocator *file, char persistence)
{
	SMgrRelation storage = RelationCreateStorage(*file, persistence, true);

	if (persistence == RELPERSISTENCE_UNLOGGED)
	{
		smgrcreate(storage, INIT_FORKNUM, false);
		log_smgrcreate(file, INIT_FORKNUM);
		smgrimmedsync(storage, INIT_FORKNUM);
	}
	smgrclose(storage);
}

/* CREATE TABLE passes the file that the relation already names, and TRUNCATE a new one. */
static void
set_new_file(Relation relation, const RelFileLocator *file, char persistence,
             TransactionId *frozen_xid, MultiXactId *min_multixact)
{
	if (!RelFileLocatorEquals(relation->rd_locator, *file))
		changes_truncate(relation);

	/* Rows hold no transaction ids, so there is never anything to freeze. */
	*frozen_xid = InvalidTransactionId;
	*min_multixact = InvalidMultiXactId;
	create_file(file, persistence);
}

/* The commit has seen to ON COMMIT DELETE ROWS already. */
static void
truncate_in_place(Relation relation)
{
	if (!commit_has_begun())
		changes_truncate(relation);
}

/* SET TABLESPACE moves only the empty file. */
static void
copy_data(Relation relation, const RelFileLocator *file)
{
	create_file(file, relation->rd_rel->relpersistence);
	RelationDropStorage(relation);
}

static void
copy_for_cluster(Relation old_table, Relation new_table, Relation index, bool use_sort,
                 TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
                 double *num_rows, double *removed_rows, double *recently_dead_rows)
{
	*num_rows = (double) rewrite_copy_rows(old_table, new_table);
}

/* Without a report autovacuum would keep coming back. */
static void
vacuum_table(Relation relation, struct VacuumParams *parameters, BufferAccessStrategy strategy)
{
	maintain_after_vacuum(relation);
	compat_report_vacuum(RelationGetRelid(relation), (PgStat_Counter) native_size(relation).rows);
}

static uint64
fork_size(Relation relation, ForkNumber fork)
{
	if (fork != MAIN_FORKNUM && fork != InvalidForkNumber)
		return 0;
	return (uint64) scan_virtual_blocks(relation, native_size(relation).rows) * BLCKSZ;
}

static bool
needs_toast_table(Relation relation)
{
	return false;
}

static void
estimate_size(Relation relation, int32 *attribute_widths, BlockNumber *pages, double *rows,
              double *all_visible_fraction)
{
	LakeSize size = native_size(relation);

	*pages = (BlockNumber) Min((size.size_bytes + BLCKSZ - 1) / BLCKSZ, MaxBlockNumber);
	*rows = size.rows;
	*all_visible_fraction = 0;
}

static Size
estimate_parallel_scan(Relation relation)
{
	guard_refuse(RelationGetRelid(relation), "a parallel sequential scan", NULL);
}

static Size
begin_parallel_scan(Relation relation, ParallelTableScanDesc scan)
{
	return estimate_parallel_scan(relation);
}

static void
restart_parallel_scan(Relation relation, ParallelTableScanDesc scan)
{
	(void) estimate_parallel_scan(relation);
}

/* TABLESAMPLE is planned as our own scan, so only another extension could get here. */
static bool
sample_next_block(TableScanDesc scan, struct SampleScanState *state)
{
	guard_refuse(RelationGetRelid(scan->rs_rd), "a sample scan by block", NULL);
}

static bool
sample_next_row(TableScanDesc scan, struct SampleScanState *state, TupleTableSlot *slot)
{
	return sample_next_block(scan, state);
}

/* The rest serve indexes, which guard.c refuses first. PostgreSQL requires them all the same. */

static struct IndexFetchTableData *
begin_index_fetch(Relation relation)
{
	guard_refuse_index(RelationGetRelid(relation));
}

static void
end_index_fetch(struct IndexFetchTableData *fetch)
{
	guard_refuse_index(RelationGetRelid(fetch->rel));
}

static bool
fetch_from_index(struct IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
                 TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	guard_refuse_index(RelationGetRelid(fetch->rel));
}

static TransactionId
delete_from_index(Relation relation, TM_IndexDeleteOp *state)
{
	guard_refuse_index(RelationGetRelid(relation));
}

static void
insert_speculatively(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                     struct BulkInsertStateData *bulk, uint32 token)
{
	guard_refuse_index(RelationGetRelid(relation));
}

static void
complete_speculative_insert(Relation relation, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	guard_refuse_index(RelationGetRelid(relation));
}

static double
build_index(Relation relation, Relation index, struct IndexInfo *info, bool allow_sync,
            bool any_visible, bool progress, BlockNumber first_block, BlockNumber num_blocks,
            IndexBuildCallback callback, void *state, TableScanDesc scan)
{
	guard_refuse_index(RelationGetRelid(relation));
}

static void
validate_index(Relation relation, Relation index, struct IndexInfo *info, Snapshot snapshot,
               struct ValidateIndexState *state)
{
	guard_refuse_index(RelationGetRelid(relation));
}

static const TableAmRoutine routine = {
    .type = T_TableAmRoutine,
    .slot_callbacks = rows_slot_operations,

    .scan_begin = scan_begin,
    .scan_end = scan_end,
    .scan_rescan = scan_restart,
    .scan_getnextslot = scan_next,
    .scan_analyze_next_block = scan_analyze_next_block,
    .scan_analyze_next_tuple = scan_analyze_next_row,
    .scan_sample_next_block = sample_next_block,
    .scan_sample_next_tuple = sample_next_row,
    .parallelscan_estimate = estimate_parallel_scan,
    .parallelscan_initialize = begin_parallel_scan,
    .parallelscan_reinitialize = restart_parallel_scan,

    .tuple_fetch_row_version = rows_fetch,
    .tuple_tid_valid = rows_tid_is_valid,
    .tuple_get_latest_tid = rows_get_latest_tid,
    .tuple_satisfies_snapshot = rows_satisfies_snapshot,
    .tuple_insert = rows_insert,
    .multi_insert = rows_insert_many,
    .finish_bulk_insert = finish_bulk_insert,
    .tuple_delete = rows_delete,
    .tuple_update = rows_update,
    .tuple_lock = rows_lock,

    .relation_set_new_filelocator = set_new_file,
    .relation_nontransactional_truncate = truncate_in_place,
    .relation_copy_data = copy_data,
    .relation_copy_for_cluster = copy_for_cluster,
    .relation_vacuum = vacuum_table,
    .relation_size = fork_size,
    .relation_needs_toast_table = needs_toast_table,
    .relation_estimate_size = estimate_size,

    .index_fetch_begin = begin_index_fetch,
    .index_fetch_reset = end_index_fetch,
    .index_fetch_end = end_index_fetch,
    .index_fetch_tuple = fetch_from_index,
    .index_delete_tuples = delete_from_index,
    .tuple_insert_speculative = insert_speculatively,
    .tuple_complete_speculative = complete_speculative_insert,
    .index_build_range_scan = build_index,
    .index_validate_scan = validate_index,
};

bool
native_is_table(Relation relation)
{
	return relation->rd_tableam == &routine;
}

PG_FUNCTION_INFO_V1(carbonlake_table_handler);

Datum
carbonlake_table_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&routine);
}
