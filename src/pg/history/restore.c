/* carbonlake.restore() */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg/foreign/foreign.h"
#include "pg/history/access.h"
#include "pg/history/version.h"
#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/source.h"

PG_FUNCTION_INFO_V1(carbonlake_restore);

static bool
has_checked_domain(Form_pg_attribute attribute)
{
	return !attribute->attisdropped && DomainHasConstraints(attribute->atttypid);
}

/* The files themselves vouch for the NOT NULL of their own schema. */
static bool
has_row_constraints(Relation relation, const LakeSource *restored)
{
	TupleDesc descriptor = RelationGetDescr(relation);

	if (relation->rd_rel->relispartition || relation->rd_rel->relchecks > 0)
		return true;
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (has_checked_domain(TupleDescAttr(descriptor, i)))
			return true;
		if (restored->fields[i] >= 0 && TupleDescAttr(descriptor, i)->attnotnull &&
		    restored->schema->fields[restored->fields[i]].nullable)
			return true;
	}
	return false;
}

/* `caches` has a place for each attribute. */
static void
check_domains(TupleTableSlot *slot, void **caches)
{
	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, i);

		if (has_checked_domain(attribute))
			domain_check(slot->tts_values[i], slot->tts_isnull[i], attribute->atttypid, &caches[i],
			             slot->tts_mcxt);
	}
}

static void
check_rows(Relation relation)
{
	EState *state = CreateExecutorState();
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *slot = table_slot_create(relation, NULL);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL);
	void **domains = palloc0(RelationGetNumberOfAttributes(relation) * sizeof(void *));

	InitResultRelInfo(target, relation, 0, NULL, 0);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		check_domains(slot, domains);
		if (RelationGetDescr(relation)->constr != NULL)
			ExecConstraints(target, slot, state);
		if (relation->rd_rel->relispartition)
			(void) ExecPartitionCheck(target, slot, state, true);
		ResetPerTupleExprContext(state);
	}
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	ExecDropSingleTupleTableSlot(slot);
	FreeExecutorState(state);
}

/* This locks no referenced row, so it keeps writers out of the whole referenced table. */
static void
check_foreign_key(Relation relation, const ForeignKeyCacheInfo *key)
{
	Relation referenced = table_open(key->confrelid, ShareLock);
	Trigger trigger = {
	    .tgname = get_constraint_name(key->conoid),
	    .tgenabled = TRIGGER_FIRES_ON_ORIGIN,
	    .tgisinternal = true,
	    .tgconstrrelid = key->confrelid,
	    .tgconstraint = key->conoid,
	};

	if (!RI_Initial_Check(&trigger, relation, referenced))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to check foreign key \"%s\"", trigger.tgname),
		        errdetail("Restoring \"%s\" takes the right to read every key of it and of \"%s\".",
		                  RelationGetRelationName(relation), RelationGetRelationName(referenced)));
	table_close(referenced, NoLock);
}

/* A key to a partitioned table has a child for each partition, which holds only some of the keys.
 */
static bool
references_partition_of_another(const ForeignKeyCacheInfo *key, const List *keys)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(key->conoid));
	const ListCell *cell;
	Oid parent;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", key->conoid);
	parent = ((Form_pg_constraint) GETSTRUCT(tuple))->conparentid;
	ReleaseSysCache(tuple);
	foreach (cell, keys)
	{
		if (lfirst_node(ForeignKeyCacheInfo, cell)->conoid == parent)
			return true;
	}
	return false;
}

/* Constraints may have been added, and referenced rows deleted, since the version was written. */
static void
check_constraints(Relation relation, const LakeSource *restored)
{
	List *keys = copyObjectImpl(RelationGetFKeyList(relation));
	ListCell *cell;

	CommandCounterIncrement();
	if (has_row_constraints(relation, restored))
		check_rows(relation);
	foreach (cell, keys)
	{
		if (!references_partition_of_another(lfirst(cell), keys))
			check_foreign_key(relation, lfirst(cell));
	}
}

/* Any other column that is newer than the version can be NULL. */
static void
check_generated_columns(Relation relation, const cl_snapshot *past, const cl_schema *schema)
{
	const int *fields = source_map_fields(relation, schema);

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		if (fields[i] >= 0 && attribute->attgenerated == ATTRIBUTE_GENERATED_STORED &&
		    !source_had_column(past, &schema->fields[fields[i]]))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("cannot restore a version from before generated column \"%s\"",
			               NameStr(attribute->attname)),
			        errhint("Drop the column first, and add it again afterwards."));
	}
}

static Relation
open_target(Oid relid)
{
	Relation relation;

	PreventCommandIfReadOnly("carbonlake.restore()");
	PreventCommandIfParallelMode("carbonlake.restore()");
	access_check_replaces_all(relid);

	/* A native table's final lock comes first, as two who raised a weaker one would deadlock. */
	relation = relation_open(relid, catalog_is_native(relid) ? ExclusiveLock : RowExclusiveLock);
	version_check_table(relation);
	if (relation->rd_rel->relkind == RELKIND_MATVIEW)
		ereport(
		    ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		    errmsg("cannot change materialized view \"%s\"", RelationGetRelationName(relation)));
	CheckTableNotInUse(relation, "restore");
	return relation;
}

Datum
carbonlake_restore(PG_FUNCTION_ARGS)
{
	VersionRequest request = version_request(fcinfo->args[1], fcinfo->args[2]);
	VersionedTable table;
	cl_snapshot *past;
	cl_snapshot *restored;
	int64 version;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the table must be given"));
	table = version_open_table(open_target(PG_GETARG_OID(0)));
	version = version_resolve(&table, request);
	past = version_open_snapshot(&table, version);
	restored = version_align(&table, past);
	lake_check(cl_snapshot_check_restorable(past, table.current));
	if (table.native != NULL)
	{
		check_generated_columns(table.relation, past, cl_snapshot_schema(restored));
		native_restore(table.relation, restored);
		check_constraints(table.relation, version_make_source(&table, restored));
	}
	else
		foreign_replace_rows(table.relation, restored);
	relation_close(table.relation, NoLock);
	PG_RETURN_INT64(version);
}
