/* carbonlake.flush() */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/native/temporary.h"
#include "pg/stream/stream.h"

PG_FUNCTION_INFO_V1(carbonlake_flush);

/* It changes no row, but keeps the writer lock. So it is for those who could take that anyway. */
static void
check_may_flush(Oid relid)
{
	Oid user = GetUserId();

	if (get_rel_name(relid) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	if (!object_ownercheck(RelationRelationId, relid, user) &&
	    pg_class_aclcheck(relid, user, ACL_UPDATE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to flush table \"%s\"", get_rel_name(relid)),
		        errdetail("A flush holds up the table's writers, so it needs ownership or "
		                  "privilege UPDATE."));
}

static int64
flush_by_oid(Oid relid)
{
	Relation relation = relation_open(relid, RowExclusiveLock);
	int64 num_rows;

	if (!native_is_table(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a native lake table", RelationGetRelationName(relation)),
		        errdetail("Only those have rows that wait for a flush."));
	temporary_check_ours(relation);
	CheckTableNotInUse(relation, "flush");
	num_rows = stream_flush(relation, true);
	relation_close(relation, NoLock);
	return num_rows;
}

/* As for an UPDATE, the privileges on a partitioned table count for its partitions. */
Datum
carbonlake_flush(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int64 num_rows = 0;
	ListCell *cell;

	PreventCommandIfReadOnly("carbonlake.flush()");
	PreventCommandIfParallelMode("carbonlake.flush()");
	check_may_flush(relid);
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		PG_RETURN_INT64(flush_by_oid(relid));
	LockRelationOid(relid, RowExclusiveLock);
	foreach (cell, find_all_inheritors(relid, RowExclusiveLock, NULL))
	{
		if (catalog_is_native(lfirst_oid(cell)))
			num_rows += flush_by_oid(lfirst_oid(cell));
	}
	PG_RETURN_INT64(num_rows);
}
