/*
 * carbonlake.overwrite(): an INSERT and then a DELETE, which both read the table as it was before
 * either. So the query sees the old rows, and the DELETE spares the new ones. Being ordinary
 * statements, they bring privileges, row security, constraints and triggers along.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/options.h"
#include "pg/native/queue.h"
#include "pg/overwrite/overwrite.h"
#include "pg/overwrite/statements.h"
#include "pg/stream/stream.h"

/* One DELETE names at most so many partitions, so that the core takes all of its condition. */
#define PARTITIONS_PER_DELETE 64

PG_FUNCTION_INFO_V1(carbonlake_overwrite);

typedef struct Overwrite
{
	DestReceiver receiver; /* For what the INSERT returns. */
	MemoryContext context;
	Relation relation;
	Snapshot snapshot;
	const char *query;
	const char *predicate;

	/* For a dynamic one. */
	List *partitions; /* As delete_partitions() takes them. */
	int64 num_rows;
} Overwrite;

/* The statements check in full. This keeps a role without rights from holding up others. */
static void
check_privileges(Oid relid)
{
	const Oid role = GetUserId();

	if (pg_class_aclcheck(relid, role, ACL_DELETE) != ACLCHECK_OK ||
	    (pg_class_aclcheck(relid, role, ACL_INSERT) != ACLCHECK_OK &&
	     pg_attribute_aclcheck_all(relid, role, ACL_INSERT, ACLMASK_ANY) != ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
		               get_rel_name(relid));
}

static Relation
open_table(Oid relid)
{
	Relation relation;

	PreventCommandIfReadOnly("carbonlake.overwrite()");
	PreventCommandIfParallelMode("carbonlake.overwrite()");
	check_privileges(relid);
	relation = relation_open(relid, RowExclusiveLock);
	if (!native_is_table(relation) && !foreign_is_table(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a lake table", RelationGetRelationName(relation)),
		        relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
		            ? errhint("Overwrite each of its lake partitions.")
		            : 0);
	return relation;
}

TableWrites *
overwrite_begin(Relation relation)
{
	const bool native = native_is_table(relation);

	if (native)
	{
		LockRelationOid(RelationGetRelid(relation), WRITER_LOCK);
		(void) stream_flush(relation, true);
	}
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	if (!native)
		return target_open(relation, TARGET_ADD | TARGET_REMOVE)->writes;

	/* Rows that the snapshot misses would outlast the DELETE. */
	if (!queue_claim_table(relation, GetActiveSnapshot()) && IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not serialize access due to concurrent update"),
		        errdetail("Lake table \"%s\" has a version that this transaction does not see.",
		                  RelationGetRelationName(relation)));
	return changes_open_for_delete(relation);
}

/* A foreign table's log says how it is partitioned, whatever the options do. */
static cl_field_list
partition_fields(Relation relation, const LakeSource *source)
{
	cl_write_rules rules;

	if (native_is_table(relation))
		return options_read(relation, source->schema).write.partition_columns;
	lake_check(cl_snapshot_write_rules(target_find(table_address(relation))->base, true, &rules));
	return (cl_field_list){rules.num_partition_fields, rules.partition_fields};
}

static List *
partition_attnums(Relation relation)
{
	const LakeSource *source = native_is_table(relation)
	                               ? native_open_source(relation, GetActiveSnapshot())
	                               : foreign_open_source(relation);
	const cl_field_list fields = partition_fields(relation, source);
	List *attnums = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		for (int j = 0; j < fields.count; j++)
		{
			if (source->fields[i] == fields.fields[j])
				attnums = lappend_int(attnums, i + 1);
		}
	}
	if (attnums == NIL || list_length(attnums) != fields.count)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("cannot overwrite partitions of \"%s\"", RelationGetRelationName(relation)),
		        fields.count == 0 ? errdetail("It has no partition columns.")
		                          : errdetail("It does not declare all of its partition columns."),
		        errhint("Name the rows to replace with argument \"replace_where\"."));
	return attnums;
}

static bool
check_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	const Overwrite *overwrite = (Overwrite *) receiver;
	bool is_null;

	if (!DatumGetBool(slot_getattr(slot, 1, &is_null)))
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
		        errmsg("new row for lake table \"%s\" does not satisfy \"replace_where\"",
		               RelationGetRelationName(overwrite->relation)),
		        errdetail("Each row of the query must satisfy %s.", overwrite->predicate));
	return true;
}

static bool
keep_partition(TupleTableSlot *slot, DestReceiver *receiver)
{
	Overwrite *overwrite = (Overwrite *) receiver;
	const int num_columns = slot->tts_tupleDescriptor->natts - 1;
	MemoryContext previous = MemoryContextSwitchTo(overwrite->context);
	NullableDatum *values = palloc0(num_columns * sizeof(NullableDatum));

	slot_getallattrs(slot);
	for (int i = 0; i < num_columns; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, i);

		values[i].isnull = slot->tts_isnull[i];
		if (!values[i].isnull)
			values[i].value =
			    datumCopy(slot->tts_values[i], attribute->attbyval, attribute->attlen);
	}
	overwrite->partitions = lappend(overwrite->partitions, values);
	overwrite->num_rows += DatumGetInt64(slot->tts_values[num_columns]);
	MemoryContextSwitchTo(previous);
	return true;
}

static int64
replace_rows(Overwrite *overwrite)
{
	const RawCommand delete = delete_rows_where(overwrite->relation, overwrite->predicate);
	const RawCommand insert =
	    insert_rows(overwrite->relation, overwrite->query, overwrite->predicate);
	uint64 count;

	/* The INSERT has the predicate too, but could not show where a mistake in it is. */
	command_check(delete);
	overwrite->receiver.receiveSlot = check_row;
	count = command_run(insert, overwrite->snapshot, &overwrite->receiver);
	(void) command_run(delete, overwrite->snapshot, None_Receiver);
	return (int64) count;
}

static int64
replace_partitions(Overwrite *overwrite)
{
	Relation relation = overwrite->relation;
	List *attnums = partition_attnums(relation);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake delete", ALLOCSET_DEFAULT_SIZES);

	overwrite->receiver.receiveSlot = keep_partition;
	(void) command_run(insert_into_partitions(relation, overwrite->query, attnums),
	                   overwrite->snapshot, &overwrite->receiver);
	for (int first = 0; first < list_length(overwrite->partitions); first += PARTITIONS_PER_DELETE)
	{
		MemoryContext previous = MemoryContextSwitchTo(scratch);
		List *some =
		    list_truncate(list_copy_tail(overwrite->partitions, first), PARTITIONS_PER_DELETE);

		(void) command_run(delete_partitions(relation, attnums, some), overwrite->snapshot,
		                   None_Receiver);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(scratch);
	}
	return overwrite->num_rows;
}

Datum
carbonlake_overwrite(PG_FUNCTION_ARGS)
{
	Overwrite overwrite = {.receiver = *None_Receiver, .context = CurrentMemoryContext};
	const bool dynamic = !PG_ARGISNULL(3) && PG_GETARG_BOOL(3);
	TableWrites *writes;
	int64 count;

	require_argument(fcinfo, 0, "tbl");
	require_argument(fcinfo, 1, "query");
	overwrite.query = optional_text(fcinfo, 1);
	overwrite.predicate = optional_text(fcinfo, 2);
	if (dynamic && overwrite.predicate != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("arguments \"replace_where\" and \"dynamic\" cannot be used together"));
	overwrite.relation = open_table(PG_GETARG_OID(0));
	writes = overwrite_begin(overwrite.relation);
	overwrite.snapshot = GetActiveSnapshot();
	writes_note_overwrite(writes, dynamic                       ? "dynamic"
	                              : overwrite.predicate != NULL ? lake_to_utf8(overwrite.predicate)
	                                                            : NULL);
	count = dynamic ? replace_partitions(&overwrite) : replace_rows(&overwrite);
	PopActiveSnapshot();
	relation_close(overwrite.relation, NoLock);
	PG_RETURN_INT64(count);
}
