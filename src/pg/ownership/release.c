/*
 * carbonlake.release(): turns a native table into a foreign one, which any engine may write. The
 * relation changes its kind in place, so that its views, grants and triggers stay.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relation.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_publication.h"
#include "catalog/storage.h"
#include "commands/defrem.h"
#include "commands/policy.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/maintenance/staged.h"
#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/options.h"
#include "pg/native/source.h"
#include "pg/ownership/claims.h"
#include "pg/stream/stream.h"

PG_FUNCTION_INFO_V1(carbonlake_release);

/* Something of the table's that a foreign table cannot have, or NULL. */
static const char *
native_only_feature(Relation relation)
{
	const FormData_pg_class *entry = relation->rd_rel;
	const TriggerDesc *triggers = relation->trigdesc;

	if (entry->relkind != RELKIND_RELATION || entry->relpersistence != RELPERSISTENCE_PERMANENT ||
	    OidIsValid(entry->reloftype))
		return "be temporary, unlogged, typed or a materialized view";
	if (entry->relrowsecurity || entry->relforcerowsecurity || relation_has_policies(relation))
		return "have row security";
	if (RelationGetFKeyList(relation) != NIL)
		return "have foreign keys";
	if (GetRelationPublications(RelationGetRelid(relation)) != NIL)
		return "be in a publication";
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (OidIsValid(trigger->tgconstraint) || trigger->tgoldtable != NULL ||
		    trigger->tgnewtable != NULL)
			return "have constraint triggers or transition tables";
	}
	return NULL;
}

static void
check_releasable(Relation relation, int64 newest)
{
	const char *feature = native_only_feature(relation);
	const TableChanges *changes = changes_find(RelationGetRelid(relation));

	CheckTableNotInUse(relation, "release");
	if (feature != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot release lake table \"%s\"", RelationGetRelationName(relation)),
		        errdetail("A foreign table cannot %s.", feature));
	if (newest == NO_VERSION || claim_is_pending(RelationGetRelid(relation)) ||
	    staged_has(RelationGetRelid(relation)) || (changes != NULL && changes_exist(changes)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("cannot release lake table \"%s\", which this transaction has changed",
		               RelationGetRelationName(relation)),
		        errhint("Commit first."));
}

static bool
carries_over(const char *option)
{
	return strcmp(option, "location") != 0 && strcmp(option, "server") != 0 &&
	       strcmp(option, "flush_interval") != 0;
}

/* The table's own options, with the folder that it really has. */
static List *
foreign_options(HeapTuple entry, const NativeTable *table)
{
	bool is_null;
	Datum stored = SysCacheGetAttr(RELOID, entry, Anum_pg_class_reloptions, &is_null);
	char *location = pstrdup(lake_from_utf8(table->address));
	List *options = list_make1(makeDefElem("location", (Node *) makeString(location), -1));
	ListCell *cell;

	foreach (cell, untransformRelOptions(is_null ? (Datum) 0 : stored))
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (options_is_ours(option) && carries_over(option->defname))
			options = lappend(options, option);
	}
	if (table->outside_files)
		options =
		    lappend(options, makeDefElem("allow_outside_files", (Node *) makeString("true"), -1));
	return options;
}

static HeapTuple
as_foreign_entry(HeapTuple entry, TupleDesc descriptor)
{
	int column = Anum_pg_class_reloptions;
	Datum none = 0;
	bool is_null = true;
	HeapTuple changed = heap_modify_tuple_by_cols(entry, descriptor, 1, &column, &none, &is_null);
	Form_pg_class form = (Form_pg_class) GETSTRUCT(changed);

	form->relkind = RELKIND_FOREIGN_TABLE;
	form->relam = InvalidOid;
	form->relfilenode = InvalidOid;
	form->reltablespace = InvalidOid;
	form->relallvisible = 0;
	form->relfrozenxid = InvalidTransactionId;
	form->relminmxid = InvalidMultiXactId;
	form->relreplident = REPLICA_IDENTITY_NOTHING;
	return changed;
}

/* Closes the relation and returns it opened again, as an open one must not change its kind. */
static Relation
become_foreign(Relation relation, const NativeTable *table)
{
	Oid relid = RelationGetRelid(relation);
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple entry = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	CreateForeignTableStmt *statement = makeNode(CreateForeignTableStmt);

	if (!HeapTupleIsValid(entry))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	statement->servername = usable_server(table->server)->servername;
	statement->options = foreign_options(entry, table);

	/*
	 * A relation with new storage stays cached when closed. Opening it as a foreign table would
	 * forget its link to the counters, but not theirs to it, which would then lead to freed memory.
	 */
	pgstat_unlink_relation(relation);
	relation->pgstat_enabled = false;

	RelationDropStorage(relation);
	relation_close(relation, NoLock);
	entry = as_foreign_entry(entry, RelationGetDescr(classes));
	CatalogTupleUpdate(classes, &entry->t_self, entry);
	table_close(classes, RowExclusiveLock);
	deleteDependencyRecordsForClass(RelationRelationId, relid, AccessMethodRelationId,
	                                DEPENDENCY_NORMAL);
	CreateForeignTable(statement, relid);
	CommandCounterIncrement();
	return relation_open(relid, NoLock);
}

/* The rows that wait in the tail become an insert into the foreign table. */
static void
release_tail(Relation relation, const NativeTable *table)
{
	const Target *target =
	    stream_backlog_of(table, NULL).num_rows > 0 ? target_open(relation, TARGET_ADD) : NULL;

	stream_release(relation, table, target ? target->writes : NULL, target ? target->schema : NULL);
}

Datum
carbonlake_release(PG_FUNCTION_ARGS)
{
	cl_change_request request = {.operation = "RELEASE", .ownership = CL_OWNERSHIP_RELEASE};
	const NativeTable *table;
	Relation relation;
	int64 newest;

	PreventCommandIfReadOnly("carbonlake.release()");
	relation = open_own_table(PG_GETARG_OID(0), AccessExclusiveLock, native_is_table, "native");
	table = source_table(relation);
	check_location(lake_from_utf8(table->address), LOCATION_WRITE);
	newest = catalog_find_version(table, SnapshotSelf, NULL).version;
	check_releasable(relation, newest);
	location_check_writable(table);
	log_check_ends_with(table, newest);
	request.base = log_open_snapshot(table, newest);

	catalog_delete_table(table);
	relation = become_foreign(relation, table);
	target_begin_with(relation, &request);
	release_tail(relation, table);
	relation_close(relation, NoLock);
	PG_RETURN_VOID();
}
