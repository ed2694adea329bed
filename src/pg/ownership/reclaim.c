/*
 * carbonlake.reclaim(): makes this server the owner of native tables again, after a failover, a
 * restore or another writer's commit. The catalog's commits and the log's are both kept.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "carbonlake/rules.h"
#include "pg/compat.h"
#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/source.h"
#include "pg/ownership/claims.h"
#include "pg/stream/stream.h"

PG_FUNCTION_INFO_V1(carbonlake_reclaim);
PG_FUNCTION_INFO_V1(carbonlake_reclaim_all);

/* Keeps writers out, and lets readers in. */
#define RECLAIM_LOCK ExclusiveLock

static void refuse_reclaim(Relation relation, const char *detail) pg_attribute_noreturn();

static void
refuse_reclaim(Relation relation, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg("cannot reclaim lake table \"%s\"", RelationGetRelationName(relation)),
	        errdetail_internal("%s", detail),
	        errhint("The table is still readable, and carbonlake.attach() reads what the log has. "
	                "Copy the rows that you need into a new table."));
}

/* The log's newest version, once it has all of ours. */
static const cl_snapshot *
join_histories(Relation relation, const NativeTable *table, int64 ours)
{
	cl_snapshot **newest = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	cl_status status = log_publish_through(table, ours);
	bool same;

	if (status == CL_CONFLICT)
		refuse_reclaim(relation,
		               psprintf("Its version " INT64_FORMAT " is not in the log, which has "
		                        "gone on, so one of the two would be lost.",
		                        ours));
	lake_check(status);
	lake_check(cl_snapshot_open(table->path, NEWEST_VERSION, newest));
	lake_check(cl_snapshot_same_rules(log_open_snapshot(table, ours), *newest, &same));
	if (!same)
		refuse_reclaim(relation, "Another writer has changed its columns, partitioning or "
		                         "constraints.");
	return *newest;
}

static bool
is_ours(const NativeTable *table, int64 version)
{
	bool taken;

	lake_check(log_has_later_version(table, version, &taken));
	return location_is_owned(table) && !taken;
}

/* Reports the versions after `ours`, and returns the mark of the waiting rows that they hold. */
static const TailMark *
take_versions(Relation relation, int64 ours, const cl_snapshot *newest, int64 last)
{
	int64 num_waiting = stream_backlog(RelationGetRelid(relation), NULL).num_rows;
	const TailMark *mark;
	bool is_exact;

	ereport(NOTICE,
	        errmsg("lake table \"%s\" takes versions " INT64_FORMAT " to " INT64_FORMAT
	               " from its log",
	               RelationGetRelationName(relation), ours + 1, last),
	        errdetail("Another writer committed them."));
	if (num_waiting == 0)
		return NULL;
	mark = mark_find(newest, last - ours, &is_exact);
	if (!is_exact)
		ereport(
		    WARNING,
		    errmsg("lake table \"%s\" may now have up to " INT64_FORMAT " rows twice",
		           RelationGetRelationName(relation), num_waiting),
		    errdetail("They wait for a flush here, and the other writer may have flushed them."),
		    errhint("Look for duplicates of the rows that carbonlake.changes() shows for those "
		            "versions."));
	return mark;
}

/* Returns whether there was anything to do. */
static bool
reclaim(Relation relation)
{
	NativeTable *table = source_table(relation);
	int64 ours = catalog_find_version(table, SnapshotSelf, NULL).version;
	const cl_snapshot *newest;
	const TailMark *mark = NULL;
	cl_change_result claim;

	if (ours == NO_VERSION || claim_is_pending(table->relid))
		return false;
	location_check_exists(table);
	newest = join_histories(relation, table, ours);
	if (is_ours(table, ours))
		return false;

	table->owner = catalog_new_table(table->relid)->owner;
	claim = claim_format(table, newest, "RECLAIM");
	if (claim.version > ours + 1)
		mark = take_versions(relation, ours, newest, claim.version - 1);
	claim_reclaimed(table, &claim, mark);
	return true;
}

Datum
carbonlake_reclaim(PG_FUNCTION_ARGS)
{
	Relation relation;
	bool reclaimed;

	PreventCommandIfReadOnly("carbonlake.reclaim()");
	relation = open_own_table(PG_GETARG_OID(0), RECLAIM_LOCK, native_is_table, "native");
	reclaimed = reclaim(relation);
	relation_close(relation, NoLock);
	PG_RETURN_INT64(reclaimed);
}

/* A clone of a template has no files to reclaim, and a temporary table no other owner. */
Datum
carbonlake_reclaim_all(PG_FUNCTION_ARGS)
{
	int64 count = 0;
	ListCell *cell;

	PreventCommandIfReadOnly("carbonlake.reclaim()");
	foreach (cell, catalog_list_tables())
	{
		const NativeTable *table = lfirst(cell);
		Relation relation;

		if (table->owner.database != MyDatabaseId || !catalog_is_native(table->relid) ||
		    get_rel_persistence(table->relid) == RELPERSISTENCE_TEMP ||
		    !object_ownercheck(RelationRelationId, table->relid, GetUserId()))
			continue;
		relation = try_relation_open(table->relid, RECLAIM_LOCK);
		if (relation == NULL)
			continue;
		if (native_is_table(relation))
			count += reclaim(relation);
		relation_close(relation, NoLock);
	}
	PG_RETURN_INT64(count);
}
