/* INSERT, COPY, UPDATE, DELETE and TRUNCATE. The rows go the way of a native table's. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "pgstat.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/types/types.h"
#include "pg/write/codec.h"

/* The names by which a plan hands over a row's TID and its old values. */
#define TID_COLUMN "ctid"
#define ROW_COLUMN "wholerow"

/*
 * A column whose values may change on their way through its type, as the order of a map does in
 * jsonb. An UPDATE that leaves it alone copies what is stored.
 */
typedef struct LooseColumn
{
	int attribute; /* Its number less one. */
	bool is_partial;
} LooseColumn;

typedef struct Modify
{
	Target *target;
	CommandId command;
	const int *fields;
	RowCodec *codec; /* NULL for DELETE. */

	AttrNumber tid_column;
	AttrNumber row_column;

	/* For UPDATE. */
	List *loose_columns;
	List *undeclared_fields;
	TupleTableSlot *changed; /* The new row, without the loose columns that stay as they are. */

	int64 num_inserted;
	int64 num_updated;
	int64 rows_before; /* For DELETE, which may never call delete_row(). */
} Modify;

static int
updatable_commands(Relation relation)
{
	return table_is_updatable(relation) ? 1 << CMD_INSERT | 1 << CMD_UPDATE | 1 << CMD_DELETE : 0;
}

/* PostgreSQL itself asks for the old row of an UPDATE, and for that of a trigger. */
static void
add_row_identity(PlannerInfo *root, Index varno, RangeTblEntry *entry, Relation relation)
{
	int index = (int) varno;

	add_row_identity_var(root,
	                     makeVar(index, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0),
	                     varno, TID_COLUMN);
	if (root->parse->commandType == CMD_DELETE && root->parse->returningList != NIL)
		add_row_identity_var(root, makeVar(index, InvalidAttrNumber, RECORDOID, -1, InvalidOid, 0),
		                     varno, ROW_COLUMN);
}

/* The rows that the transaction has added to the table, less those that it has deleted. */
static int64
net_rows(const Target *target)
{
	WriteCounts counts = writes_count(target->writes);

	return counts.inserted - counts.deleted;
}

static Modify *
start_modify(Relation relation, int uses, CommandId command)
{
	Modify *modify = palloc0(sizeof(Modify));

	modify->target = target_open(relation, uses);
	modify->command = command;
	modify->rows_before = net_rows(modify->target);
	if ((uses & TARGET_ADD) != 0)
	{
		modify->fields = match_written_columns(relation, modify->target->schema);
		modify->codec =
		    codec_create(RelationGetDescr(relation), modify->target->schema, modify->fields);
	}
	return modify;
}

static void
prepare_update(Modify *modify, Relation relation, EState *estate)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	const cl_schema *schema = modify->target->schema;
	bool *declared = palloc0(schema->num_fields * sizeof(bool));

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		LooseColumn *column;
		cl_type exact;

		if (modify->fields[i] < 0)
			continue;
		declared[modify->fields[i]] = true;
		if (lake_exact_type(attribute->atttypid, attribute->atttypmod, &exact))
			continue;
		column = palloc(sizeof(LooseColumn));
		column->attribute = i;
		column->is_partial = datum_writer_is_partial(
		    datum_writer_create(NameStr(attribute->attname), &schema->fields[modify->fields[i]],
		                        attribute->atttypid, attribute->atttypmod));
		modify->loose_columns = lappend(modify->loose_columns, column);
	}
	for (int field = 0; field < schema->num_fields; field++)
	{
		if (!declared[field])
			modify->undeclared_fields = lappend_int(modify->undeclared_fields, field);
	}
	modify->changed = ExecInitExtraTupleSlot(estate, descriptor, &TTSOpsVirtual);
}

static void
begin_modify(ModifyTableState *node, ResultRelInfo *info, List *private, int index, int flags)
{
	CmdType operation = node->operation;
	int uses =
	    (operation != CMD_DELETE ? TARGET_ADD : 0) | (operation != CMD_INSERT ? TARGET_REMOVE : 0);
	List *columns = outerPlan(node->ps.plan)->targetlist;
	Modify *modify;

	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
		return;
	modify = start_modify(info->ri_RelationDesc, uses, node->ps.state->es_output_cid);
	modify->tid_column = ExecFindJunkAttributeInTlist(columns, TID_COLUMN);
	modify->row_column = ExecFindJunkAttributeInTlist(columns, ROW_COLUMN);
	if (operation == CMD_UPDATE)
		prepare_update(modify, info->ri_RelationDesc, node->ps.state);
	info->ri_FdwState = modify;
}

/* For COPY, which has no plan, and for a partition. An UPDATE may have begun on that already. */
static void
begin_insert(ModifyTableState *node, ResultRelInfo *info)
{
	if (info->ri_FdwState == NULL)
		info->ri_FdwState = start_modify(info->ri_RelationDesc, TARGET_ADD,
		                                 node->ps.plan != NULL ? node->ps.state->es_output_cid
		                                                       : GetCurrentCommandId(true));
}

/* PostgreSQL relies on a foreign table's constraints, but leaves it to us to enforce them. */
static void
check_constraints(EState *estate, ResultRelInfo *info, TupleTableSlot *slot)
{
	Relation relation = info->ri_RelationDesc;

	slot->tts_tableOid = RelationGetRelid(relation);
	if (RelationGetDescr(relation)->constr != NULL)
		ExecConstraints(info, slot, estate);
	if (relation->rd_rel->relispartition)
		ExecPartitionCheck(info, slot, estate, true);
}

static void
add_row(Modify *modify, Relation relation, const cl_value *row, TupleTableSlot *slot)
{
	rules_check(modify->target->rules, relation, row);
	writes_insert(modify->target->writes, row, modify->command, &slot->tts_tid);
}

static TupleTableSlot *
insert_row(EState *estate, ResultRelInfo *info, TupleTableSlot *slot, TupleTableSlot *plan_slot)
{
	Modify *modify = info->ri_FdwState;

	check_constraints(estate, info, slot);
	add_row(modify, info->ri_RelationDesc, codec_encode(modify->codec, slot), slot);
	modify->num_inserted++;
	return slot;
}

static Datum
plan_value(TupleTableSlot *plan_slot, AttrNumber column)
{
	bool is_null = true;
	Datum value = 0;

	if (AttributeNumberIsValid(column))
		value = ExecGetJunkAttribute(plan_slot, column, &is_null);
	if (is_null)
		elog(ERROR, "the plan does not identify the row to change");
	return value;
}

/* False if a join has reached the row before. */
static bool
remove_row(Modify *modify, Relation relation, ItemPointer tid, DeletionKind kind)
{
	CommandId earlier = writes_delete(modify->target->writes, relation, tid, modify->command, kind);

	if (earlier != InvalidCommandId && earlier != modify->command)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
		        errmsg("tuple to be %s was already modified by an operation triggered by the "
		               "current command",
		               kind == DELETION_UPDATE ? "updated" : "deleted"),
		        errhint("Consider using an AFTER trigger instead of a BEFORE trigger to propagate "
		                "changes to other rows."));
	return earlier == InvalidCommandId;
}

static bool
is_unchanged(TupleTableSlot *old, TupleTableSlot *new, int index)
{
	Form_pg_attribute attribute = TupleDescAttr(new->tts_tupleDescriptor, index);

	return !old->tts_isnull[index] && !new->tts_isnull[index] &&
	       datum_image_eq(old->tts_values[index], new->tts_values[index], attribute->attbyval,
	                      attribute->attlen);
}

/* Fills `modify->changed`, and returns the fields that are to be copied from the stored row. */
static List *
split_update(Modify *modify, TupleTableSlot *old, TupleTableSlot *new)
{
	TupleDesc descriptor = new->tts_tupleDescriptor;
	TupleTableSlot *changed = ExecClearTuple(modify->changed);
	List *copied = list_copy(modify->undeclared_fields);
	ListCell *cell;

	slot_getallattrs(old);
	slot_getallattrs(new);
	memcpy(changed->tts_values, new->tts_values, descriptor->natts * sizeof(Datum));
	memcpy(changed->tts_isnull, new->tts_isnull, descriptor->natts * sizeof(bool));
	foreach (cell, modify->loose_columns)
	{
		const LooseColumn *column = lfirst(cell);
		int index = column->attribute;

		if (is_unchanged(old, new, index))
		{
			changed->tts_isnull[index] = true;
			copied = lappend_int(copied, modify->fields[index]);
		}
		else if (column->is_partial && !old->tts_isnull[index] && !new->tts_isnull[index])
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("cannot update column \"%s\", whose type lacks some fields of the data",
			               NameStr(TupleDescAttr(descriptor, index)->attname)),
			        errdetail("The values of those fields would be lost."),
			        errhint("Add them to the type, or declare the column as jsonb."));
	}
	ExecStoreVirtualTuple(changed);
	return copied;
}

static const cl_value *
updated_row(Modify *modify, ResultRelInfo *info, ItemPointer tid, TupleTableSlot *slot)
{
	List *copied = split_update(modify, info->ri_oldTupleSlot, slot);
	cl_value *row = codec_encode(modify->codec, modify->changed);
	const cl_value *stored;
	ListCell *cell;

	if (copied == NIL)
		return row;
	stored = writes_fetch(modify->target->writes, info->ri_RelationDesc, tid);
	if (stored == NULL)
		elog(ERROR, "could not fetch the row to update");
	foreach (cell, copied)
		row[lfirst_int(cell)] = stored[lfirst_int(cell)];
	return row;
}

static TupleTableSlot *
update_row(EState *estate, ResultRelInfo *info, TupleTableSlot *slot, TupleTableSlot *plan_slot)
{
	Modify *modify = info->ri_FdwState;
	ItemPointerData tid = *(ItemPointer) DatumGetPointer(plan_value(plan_slot, modify->tid_column));
	MemoryContext previous;

	if (!remove_row(modify, info->ri_RelationDesc, &tid, DELETION_UPDATE))
		return NULL;
	check_constraints(estate, info, slot);
	previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	add_row(modify, info->ri_RelationDesc, updated_row(modify, info, &tid, slot), slot);
	MemoryContextSwitchTo(previous);
	modify->num_updated++;
	return slot;
}

static TupleTableSlot *
delete_row(EState *estate, ResultRelInfo *info, TupleTableSlot *slot, TupleTableSlot *plan_slot)
{
	Modify *modify = info->ri_FdwState;
	ItemPointerData tid = *(ItemPointer) DatumGetPointer(plan_value(plan_slot, modify->tid_column));

	if (!remove_row(modify, info->ri_RelationDesc, &tid, DELETION_PLAIN))
		return NULL;
	if (info->ri_projectReturning != NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));

		ExecStoreHeapTupleDatum(plan_value(plan_slot, modify->row_column), slot);
		MemoryContextSwitchTo(previous);
		slot->tts_tid = tid;
	}
	return slot;
}

/*
 * PostgreSQL counts nothing for a relation without storage, and forgets the link between the two
 * whenever it opens one. So the link is made for the moment only.
 */
static void
end_modify(EState *estate, ResultRelInfo *info)
{
	Modify *modify = info->ri_FdwState;
	Relation relation = info->ri_RelationDesc;

	info->ri_FdwState = NULL;
	if (modify == NULL || !pgstat_track_counts)
		return;
	relation->pgstat_enabled = true;
	pgstat_count_heap_insert(relation, modify->num_inserted);
	for (int64 i = 0; i < modify->num_updated; i++)
		compat_count_heap_update(relation);
	for (int64 i = net_rows(modify->target); modify->codec == NULL && i < modify->rows_before; i++)
		pgstat_count_heap_delete(relation);
	pgstat_unlink_relation(relation);
	relation->pgstat_enabled = false;
}

void
foreign_replace_rows(Relation relation, const cl_snapshot *restored)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake replace", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	CheckTableNotInUse(relation, restored != NULL ? "restore" : "TRUNCATE");
	writes_replace(target_open(relation, TARGET_REMOVE)->writes, restored);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}

TableWrites *
open_for_bulk_delete(Relation relation, Snapshot snapshot)
{
	return foreign_is_table(relation) ? target_find(table_address(relation))->writes : NULL;
}

static void
truncate_tables(List *relations, DropBehavior behavior, bool restart_sequences)
{
	ListCell *cell;

	foreach (cell, relations)
		foreign_replace_rows(lfirst(cell), NULL);
}

void
add_modify_callbacks(FdwRoutine *routine)
{
	routine->IsForeignRelUpdatable = updatable_commands;
	routine->AddForeignUpdateTargets = add_row_identity;
	routine->BeginForeignModify = begin_modify;
	routine->BeginForeignInsert = begin_insert;
	routine->ExecForeignInsert = insert_row;
	routine->ExecForeignUpdate = update_row;
	routine->ExecForeignDelete = delete_row;
	routine->EndForeignModify = end_modify;
	routine->EndForeignInsert = end_modify;
	routine->ExecForeignTruncate = truncate_tables;
}
