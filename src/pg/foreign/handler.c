/*
 * The foreign-data wrapper's callbacks. The custom scan reads foreign tables as it does native
 * ones, so the wrapper has no scan of its own.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_foreign_server.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/foreign/foreign.h"
#include "pg/ownership/claims.h"
#include "pg/store/server.h"
#include "pg/write/bulk_delete.h"

PG_FUNCTION_INFO_V1(carbonlake_fdw_handler);
PG_FUNCTION_INFO_V1(carbonlake_check_foreign_table);

/* Neither kind of commit can be undone, so both come after those of native tables. */
void
foreign_init(void)
{
	snapshots_init();
	claims_init();
	commit_register();
	bulk_delete_add_kind(open_for_bulk_delete);
}

/* A worker opens the version that its leader has, and plain Parquet has none. */
static bool
is_parallel_safe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
	Relation relation = relation_open(entry->relid, NoLock);
	bool is_delta = cl_snapshot_table_id(open_planning_snapshot(table_address(relation))) != NULL;

	relation_close(relation, NoLock);
	return is_delta;
}

Datum
carbonlake_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = planner_foreign_size;
	routine->GetForeignPaths = planner_foreign_paths;
	routine->IsForeignScanParallelSafe = is_parallel_safe;
	routine->AnalyzeForeignTable = foreign_analyze;
	routine->ImportForeignSchema = foreign_import;
	add_modify_callbacks(routine);
	PG_RETURN_POINTER(routine);
}

static bool
is_lake_server(const ForeignServer *server)
{
	Oid handler = GetForeignDataWrapper(server->fdwid)->fdwhandler;
	FmgrInfo function;

	if (!OidIsValid(handler))
		return false;
	fmgr_info(handler, &function);
	return function.fn_addr == carbonlake_fdw_handler;
}

bool
foreign_is_table(Relation relation)
{
	if (relation->rd_rel->relkind != RELKIND_FOREIGN_TABLE)
		return false;
	if (relation->rd_fdwroutine != NULL)
		return relation->rd_fdwroutine->GetForeignRelSize == planner_foreign_size;
	return is_lake_server(GetForeignServer(GetForeignServerIdByRelId(RelationGetRelid(relation))));
}

ForeignServer *
find_lake_server(const char *name)
{
	ForeignServer *server = GetForeignServerByName(name != NULL ? name : LOCAL_SERVER, false);

	if (!is_lake_server(server))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("server \"%s\" does not use the foreign-data wrapper carbonlake",
		               server->servername));
	return server;
}

ForeignServer *
usable_server(const char *name)
{
	ForeignServer *server = find_lake_server(name);
	AclResult result =
	    object_aclcheck(ForeignServerRelationId, server->serverid, GetUserId(), ACL_USAGE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FOREIGN_SERVER, server->servername);
	return server;
}

Relation
open_command_table(void)
{
	Relation relation;
	Oid relid = InvalidOid;
	bool is_null;

	SPI_connect();
	if (SPI_execute("SELECT objid FROM pg_catalog.pg_event_trigger_ddl_commands() "
	                "WHERE object_type OPERATOR(pg_catalog.=) 'foreign table'",
	                true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not find the command's foreign table");
	if (SPI_processed > 0)
		relid = DatumGetObjectId(
		    SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null));
	SPI_finish();
	if (!OidIsValid(relid))
		return NULL;
	relation = relation_open(relid, AccessShareLock);
	if (foreign_is_table(relation))
		return relation;
	relation_close(relation, NoLock);
	return NULL;
}

/* An event trigger that compares a new foreign table with its data, or creates that. */
Datum
carbonlake_check_foreign_table(PG_FUNCTION_ARGS)
{
	Relation relation;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");

	/* A dump turns this off. Its files may not be there yet, and its column options come later. */
	if (!check_function_bodies || (relation = open_command_table()) == NULL)
		PG_RETURN_VOID();

	if (table_is_created(relation))
		create_if_missing(relation);
	check_declared_columns(relation);
	relation_close(relation, NoLock);
	PG_RETURN_VOID();
}
