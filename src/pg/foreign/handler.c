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
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/foreign/foreign.h"

PG_FUNCTION_INFO_V1(carbonlake_fdw_handler);
PG_FUNCTION_INFO_V1(carbonlake_check_foreign_table);

static List *
refuse_modify(PlannerInfo *root, ModifyTable *plan, Index result_relation, int subplan_index)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("cannot write to foreign table \"%s\"",
	               get_rel_name(planner_rt_fetch(result_relation, root)->relid)),
	        errdetail("Writing to foreign lake tables is not supported yet."),
	        errhint("Copy the rows with CREATE TABLE ... USING carbonlake AS to change them."));
}

static void
refuse_update(PlannerInfo *root, Index result_relation, RangeTblEntry *entry, Relation relation)
{
	refuse_modify(root, NULL, result_relation, 0);
}

Datum
carbonlake_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	/* Without IsForeignScanParallelSafe no worker opens the table, at a version of its own. */
	routine->GetForeignRelSize = planner_foreign_size;
	routine->GetForeignPaths = planner_foreign_paths;
	routine->AddForeignUpdateTargets = refuse_update;
	routine->PlanForeignModify = refuse_modify;
	routine->AnalyzeForeignTable = foreign_analyze;
	routine->ImportForeignSchema = foreign_import;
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
usable_server(const char *name)
{
	ForeignServer *server = GetForeignServerByName(name != NULL ? name : LOCAL_SERVER, false);
	AclResult result =
	    object_aclcheck(ForeignServerRelationId, server->serverid, GetUserId(), ACL_USAGE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FOREIGN_SERVER, server->servername);
	if (!is_lake_server(server))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("server \"%s\" does not use the foreign-data wrapper carbonlake",
		               server->servername));
	return server;
}

/* An event trigger that compares a new foreign table with its data. */
Datum
carbonlake_check_foreign_table(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");

	/* A dump turns this off. Its files may not be there yet, and its column options come later. */
	if (!check_function_bodies)
		PG_RETURN_VOID();

	SPI_connect();
	if (SPI_execute("SELECT objid FROM pg_catalog.pg_event_trigger_ddl_commands() "
	                "WHERE command_tag OPERATOR(pg_catalog.=) 'CREATE FOREIGN TABLE'",
	                true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not list the new foreign table");
	if (SPI_processed > 0)
	{
		bool is_null;
		Datum relid = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);
		Relation relation = relation_open(DatumGetObjectId(relid), AccessShareLock);

		if (foreign_is_table(relation))
			check_declared_columns(relation);
		relation_close(relation, NoLock);
	}
	SPI_finish();
	PG_RETURN_VOID();
}
