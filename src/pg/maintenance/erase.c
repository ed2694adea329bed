#include "postgres.h"

#include "access/relation.h"
#include "catalog/heap.h"
#include "commands/defrem.h"
#include "storage/proc.h"
#include "storage/procsignal.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/lake.h"
#include "pg/maintenance/erase.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/wal/wal.h"

/* No relation has this OID. An invalidation of it tells every backend of a purge. */
#define PURGE_NOTICE_OID 1

/* A backend that has missed some invalidations gets one without an OID. */
static void
on_invalidation(Datum argument, Oid relid)
{
	if (relid == PURGE_NOTICE_OID || !OidIsValid(relid))
		cl_cache_clear();
}

void
erase_init(void)
{
	CacheRegisterRelcacheCallback(on_invalidation, 0);
}

void
erase_refuse_changed(const Subject *subject)
{
	ereport(
	    ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
	    errmsg("cannot both change and purge lake table \"%s\" in one transaction", subject->name),
	    errhint("Commit the change, and then purge."));
}

bool
erase_statistics(Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	bool had_any = false;
	ListCell *cell;

	for (int attnum = 1; attnum <= RelationGetNumberOfAttributes(relation); attnum++)
		had_any |= SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(relid),
		                                 Int16GetDatum((int16) attnum), BoolGetDatum(false));
	RemoveStatistics(relid, 0);
	foreach (cell, RelationGetStatExtList(relation))
	{
		RemoveStatisticsDataById(lfirst_oid(cell), false);
		RemoveStatisticsDataById(lfirst_oid(cell), true);
	}
	relation_close(relation, NoLock);
	return had_any;
}

List *
erase_find_cache_folders(Oid relid)
{
	List *folders = NIL;
	ListCell *cell;

	/* A definition that was rolled back has left a folder too. */
	preaggregate_sweep_folders();
	foreach (cell, definitions_of(relid))
	{
		const Definition *definition = lfirst(cell);

		folders = lappend(folders, makeString(preaggregate_folder(relid, definition->name)));
	}
	return folders;
}

void
erase_caches(List *cache_folders)
{
	SharedInvalidationMessage notice = {
	    .rc = {.id = SHAREDINVALRELCACHE_ID, .dbId = InvalidOid, .relId = PURGE_NOTICE_OID}};
	ListCell *cell;

	foreach (cell, cache_folders)
		wal_remove_folder(strVal(lfirst(cell)));
	cl_cache_clear();
	SendSharedInvalidMessages(&notice, 1);

	/* An idle backend would otherwise read the notice only with its next statement. */
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const PGPROC *process = &ProcGlobal->allProcs[i];

		if (process != MyProc && process->pid != 0 && OidIsValid(process->databaseId))
			(void) SendProcSignal(process->pid, PROCSIG_CATCHUP_INTERRUPT, -1);
	}
}

cl_status
erase_past(const Subject *subject, int64 version, cl_vacuum *listing)
{
	const cl_vacuum_rules rules = {.keep_version = version, .erases = true};
	cl_snapshot *purged = NULL;
	cl_file_totals totals;
	cl_status status = cl_snapshot_open(subject->key, version, &purged);

	if (status == CL_OK)
		status = cl_vacuum_plan(listing, purged, &rules, &totals);
	cl_snapshot_free(purged);
	return status == CL_OK ? cl_vacuum_delete(listing, NULL) : status;
}

void
erase_after_commit(const Subject *subject, int64 version, List *cache_folders)
{
	cl_vacuum *listing = NULL;
	cl_status status = cl_vacuum_begin(subject->key, &listing);

	if (status == CL_OK)
		status = erase_past(subject, version, listing);
	cl_vacuum_free(listing);
	erase_caches(cache_folders);
	if (status == CL_OK)
		return;
	lake_report(WARNING, status);
	ereport(WARNING, errmsg("the purge of lake table \"%s\" is incomplete", subject->name),
	        errdetail("Some of its old files could not be deleted."), errhint("Purge it again."));
}
