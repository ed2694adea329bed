/* carbonlake.compact(), carbonlake.vacuum() and carbonlake.purge() */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/foreign/foreign.h"
#include "pg/history/version.h"
#include "pg/lake.h"
#include "pg/maintenance/compact.h"
#include "pg/maintenance/purge.h"
#include "pg/maintenance/vacuum.h"
#include "pg/native/temporary.h"

PG_FUNCTION_INFO_V1(carbonlake_compact);
PG_FUNCTION_INFO_V1(carbonlake_vacuum);
PG_FUNCTION_INFO_V1(carbonlake_purge);

/* Far beyond any table's age, and far from overflow. */
#define MAX_RETAIN_SECONDS 1e11

/* Before any lock, so that a stranger cannot hold up the table. */
static void
check_owner(Oid relid)
{
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
		               get_rel_name(relid));
}

static bool
is_lake_table(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	bool is_lake = relation != NULL && (native_is_table(relation) || foreign_is_table(relation));

	if (relation != NULL)
		relation_close(relation, AccessShareLock);
	return is_lake;
}

/* The OID of the first argument or, if that is partitioned, those of its lake partitions. */
static List *
named_tables(FunctionCallInfo fcinfo, const char *function, bool writes)
{
	Oid relid = PG_GETARG_OID(0);
	List *tables = NIL;
	ListCell *cell;

	require_argument(fcinfo, 0, "tbl");
	if (writes)
		PreventCommandIfReadOnly(function);
	PreventCommandDuringRecovery(function);
	PreventCommandIfParallelMode(function);
	if (get_rel_name(relid) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	check_owner(relid);
	foreach (cell, get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
	                   ? find_all_inheritors(relid, NoLock, NULL)
	                   : list_make1_oid(relid))
	{
		if (!is_lake_table(lfirst_oid(cell)))
			continue;
		check_owner(lfirst_oid(cell));
		tables = lappend_oid(tables, lfirst_oid(cell));
	}
	if (tables == NIL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a lake table", get_rel_name(relid)));
	return tables;
}

static Relation
open_lake_table(Oid relid, LOCKMODE lock)
{
	Relation relation = relation_open(relid, lock);

	/* It may have changed while we waited. */
	version_check_table(relation);
	temporary_check_ours(relation);
	return relation;
}

static JournalEntry
compact_table(Relation relation, cl_compaction_request request)
{
	Compaction *compaction = compaction_plan(relation, request);

	if (compaction == NULL)
		return (JournalEntry){0};
	compaction_rewrite(compaction);
	return compaction_finish(compaction, PATIENCE_FULL);
}

static Datum
rewrite_tables(FunctionCallInfo fcinfo, List *tables, cl_compaction_request request)
{
	JournalEntry total = {0};
	TupleDesc descriptor;
	ListCell *cell;

	foreach (cell, tables)
	{
		Relation relation;
		JournalEntry done;

		(void) lock_compaction(lfirst_oid(cell), true);
		relation = open_lake_table(lfirst_oid(cell), AccessShareLock);
		done = request.mode == CL_COMPACT_PURGE ? purge_table(relation)
		                                        : compact_table(relation, request);
		relation_close(relation, NoLock);
		total.files_removed += done.files_removed;
		total.files_added += done.files_added;
		total.num_rows += done.num_rows;
		total.size_bytes += done.size_bytes;
	}
	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(
	    BlessTupleDesc(descriptor),
	    (Datum[]){Int64GetDatum(total.files_removed), Int64GetDatum(total.files_added),
	              Int64GetDatum(total.num_rows), Int64GetDatum(total.size_bytes)},
	    (bool[4]){false}));
}

static cl_compaction_mode
parse_mode(const char *mode)
{
	if (mode == NULL || pg_strcasecmp(mode, "minor") == 0)
		return CL_COMPACT_MINOR;
	if (pg_strcasecmp(mode, "major") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("unrecognized mode of compaction \"%s\"", mode),
		        errhint("The modes are \"minor\" and \"major\"."));
	return CL_COMPACT_MAJOR;
}

Datum
carbonlake_compact(PG_FUNCTION_ARGS)
{
	List *tables = named_tables(fcinfo, "carbonlake.compact()", true);
	cl_compaction_request request = {.mode = parse_mode(optional_text(fcinfo, 1))};

	if (!PG_ARGISNULL(2))
	{
		Jsonb *partitions = PG_GETARG_JSONB_P(2);

		request.partitions =
		    lake_to_utf8(JsonbToCString(NULL, &partitions->root, (int) VARSIZE(partitions)));
	}
	return rewrite_tables(fcinfo, tables, request);
}

Datum
carbonlake_purge(PG_FUNCTION_ARGS)
{
	return rewrite_tables(fcinfo, named_tables(fcinfo, "carbonlake.purge()", true),
	                      (cl_compaction_request){.mode = CL_COMPACT_PURGE});
}

static int64
parse_retention_us(Datum interval)
{
	double seconds =
	    DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));

	if (seconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"retain\" must not be negative"));
	return llround(Min(seconds, MAX_RETAIN_SECONDS) * USECS_PER_SEC);
}

Datum
carbonlake_vacuum(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	VacuumRequest request = {.retain_us = TABLE_RETENTION};
	List *paths = NIL;
	List *tables;
	ListCell *cell;

	/* A NULL must not turn a dry run into a real one. */
	require_argument(fcinfo, 2, "dry_run");
	require_argument(fcinfo, 3, "force");
	request.dry_run = PG_GETARG_BOOL(2);
	request.force = PG_GETARG_BOOL(3);
	if (!PG_ARGISNULL(1))
		request.retain_us = parse_retention_us(PG_GETARG_DATUM(1));
	tables = named_tables(fcinfo, "carbonlake.vacuum()", !request.dry_run);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach (cell, tables)
	{
		Relation relation = open_lake_table(lfirst_oid(cell), VACUUM_LOCK);

		(void) vacuum_lake_table(relation, request, &paths);
		relation_close(relation, NoLock);
	}
	foreach (cell, paths)
		tuplestore_putvalues(result->setResult, result->setDesc,
		                     (Datum[]){CStringGetTextDatum(lfirst(cell))}, (bool[]){false});
	return (Datum) 0;
}
