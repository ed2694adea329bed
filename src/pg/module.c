/* Loads the library: settings and hooks. */
#include "postgres.h"

#include <limits.h>

#include "common/file_utils.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "utils/guc.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/load/rejects.h"
#include "pg/maintenance/maintain.h"
#include "pg/maintenance/worker.h"
#include "pg/ownership/sweep.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/relation.h"
#include "pg/store/server.h"
#include "pg/threads.h"
#include "pg/wal/publication.h"
#include "pg/wal/wal.h"

PG_MODULE_MAGIC;

char *lake_default_location;
int lake_memory_limit_kb = 1024 * 1024;
bool lake_enable_pushdown = true;
bool lake_enable_indexes = true;

static bool enable_simd = true;

PGDLLEXPORT void _PG_init(void);

/* Runs on the core's threads too, so it only reads flags. */
static bool
cancel_requested(void)
{
	return InterruptHoldoffCount == 0 && CritSectionCount == 0 &&
	       (ProcDiePending || compat_transaction_timed_out() ||
	        (QueryCancelPending && QueryCancelHoldoffCount == 0));
}

/* Runs on the core's threads too. */
static int64_t
spill_limit_bytes(void)
{
	return (int64_t) temp_file_limit * 1024;
}

static void
assign_memory_limit(int limit_kb, void *extra)
{
	cl_set_memory_limit((size_t) limit_kb * 1024);
}

static void
assign_enable_simd(bool enabled, void *extra)
{
	cl_set_simd(enabled);
}

static void
assign_enable_indexes(bool enabled, void *extra)
{
	cl_set_indexes(enabled);
}

void
_PG_init(void)
{
	DefineCustomStringVariable("carbonlake.default_location",
	                           "Folder for lake tables that name no location.",
	                           "Empty means a folder in the data directory.",
	                           &lake_default_location, "", PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("carbonlake.memory_limit",
	                        "Memory that one backend may use for loads, aggregates and caches.",
	                        NULL, &lake_memory_limit_kb, 1024 * 1024, 4 * 1024, INT_MAX,
	                        PGC_USERSET, GUC_UNIT_KB, NULL, assign_memory_limit, NULL);
	DefineCustomBoolVariable(
	    "carbonlake.enable_pushdown", "Runs filters and aggregates on lake tables in the core.",
	    NULL, &lake_enable_pushdown, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable(
	    "carbonlake.enable_indexes", "Uses sort keys, value indexes and column groups.", NULL,
	    &lake_enable_indexes, true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enable_indexes, NULL);
	DefineCustomBoolVariable("carbonlake.enable_simd", "Uses the processor's SIMD extensions.",
	                         "Off takes the portable path, for testing.", &enable_simd, true,
	                         PGC_USERSET, GUC_NOT_IN_SAMPLE, NULL, assign_enable_simd, NULL);

	cl_set_cancel_check(cancel_requested);
	/* The server clears this folder when it starts, and after a crash. */
	lake_check(cl_set_spill_space(
	    psprintf("%s/base/%s/%s", DataDir, PG_TEMP_FILES_DIR, PG_TEMP_FILE_PREFIX),
	    spill_limit_bytes));
	threads_init();
	server_init();
	wal_init();
	maintain_init_early();
	native_init();
	maintain_init_late();
	publication_init();
	sweep_init();
	foreign_init();
	planner_init();
	preaggregate_init();
	rejects_init();
	worker_init();
	MarkGUCPrefixReserved("carbonlake");
}
