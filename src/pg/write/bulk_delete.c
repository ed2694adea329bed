#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/scan/row_node.h"
#include "pg/write/bulk_delete.h"

static List *openers; /* Of BulkDeleteOpener, in TopMemoryContext. */

/* What every custom scan runs, unless we take over. */
static ExecProcNodeMtd return_rows;

void
bulk_delete_add_kind(BulkDeleteOpener open)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	openers = lappend(openers, (void *) open);
	MemoryContextSwitchTo(previous);
}

static TableWrites *
open_writes(Relation relation, Snapshot snapshot)
{
	ListCell *cell;

	foreach (cell, openers)
	{
		TableWrites *writes = ((BulkDeleteOpener) lfirst(cell))(relation, snapshot);

		if (writes != NULL)
			return writes;
	}
	return NULL;
}

/* A function that gives the filter a value may have changed rows, which only their own check shows.
 */
static int64
delete_whole_files(LakeScanState *scan, TableWrites *writes, CommandId command)
{
	const uint64_t *files;
	size_t num_files;
	int64 count = 0;

	if (GetCurrentCommandId(false) != command)
		return 0;
	lake_check(cl_query_take_whole_files(scan->builder->query, &files, &num_files));
	for (size_t i = 0; i < num_files; i++)
	{
		CHECK_FOR_INTERRUPTS();
		count += writes_delete_file(writes, scan->source, (int64) files[i], command);
	}
	return count;
}

static int64
delete_other_rows(LakeScanState *scan, TableWrites *writes, CommandId command)
{
	TupleTableSlot *slot = scan->base.ss.ss_ScanTupleSlot;
	int64 count = 0;

	while (cursor_next(scan->cursor))
	{
		CommandId deleted_by;

		cursor_store_tid(scan->cursor, slot);
		deleted_by = writes_delete(writes, scan->relation, &slot->tts_tid, command, DELETION_PLAIN);
		if (deleted_by == InvalidCommandId)
			count++;
		else if (deleted_by != command)
			ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
			        errmsg("a row to be deleted was already changed by a function that the "
			               "statement called"));
	}
	return count;
}

static void
count_deleted(PlanState *node, Relation relation, int64 count)
{
	if (count == 0)
		return;
	if (((ModifyTable *) node->state->es_plannedstmt->planTree)->canSetTag)
		node->state->es_processed += count;
	if (node->instrument != NULL)
		InstrUpdateTupleCount(node->instrument, (double) count);

	/* The statistics count deletions only one at a time. The first sets up their counter. */
	pgstat_count_heap_delete(relation);
	if (pgstat_should_count_relation(relation))
		relation->pgstat_info->trans->tuples_deleted += count - 1;
}

static TupleTableSlot *
delete_rows(PlanState *node)
{
	LakeScanState *scan = (LakeScanState *) node;
	CommandId command = node->state->es_output_cid;
	TableWrites *writes = open_writes(scan->relation, node->state->es_snapshot);
	MemoryContext previous;
	int64 count;

	if (writes == NULL)
	{
		node->ExecProcNodeReal = return_rows;
		if (node->instrument == NULL)
			node->ExecProcNode = return_rows;
		return return_rows(node);
	}
	previous = MemoryContextSwitchTo(scan->run_context);
	lake_node_describe(scan,
	                   list_nth(((CustomScan *) node->plan)->custom_private, ROW_SCAN_USED_FIELDS));
	lake_node_start(scan, scan->builder->num_columns + 1);
	count = delete_whole_files(scan, writes, command);
	count += delete_other_rows(scan, writes, command);
	MemoryContextSwitchTo(previous);
	count_deleted(node, scan->relation, count);
	return NULL;
}

static bool
is_unwatched_target(const ModifyTableState *modify, Index range_index)
{
	for (int i = 0; i < modify->mt_nrels; i++)
	{
		const ResultRelInfo *target = &modify->resultRelInfo[i];
		const TriggerDesc *triggers = target->ri_TrigDesc;

		if (target->ri_RangeTableIndex == range_index)
			return triggers == NULL ||
			       !(triggers->trig_delete_before_row || triggers->trig_delete_after_row);
	}
	return false;
}

static void
take_over(const ModifyTableState *modify, PlanState *node)
{
	check_stack_depth();
	if (node == NULL || node->plan->qual != NIL)
		return;
	if (IsA(node, ResultState))
		take_over(modify, outerPlanState(node));
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			take_over(modify, ((AppendState *) node)->appendplans[i]);
	}
	else if (IsA(node, CustomScanState) &&
	         ((CustomScan *) node->plan)->methods == &row_scan_methods &&
	         is_unwatched_target(modify, ((Scan *) node->plan)->scanrelid))
	{
		return_rows = node->ExecProcNodeReal;
		ExecSetExecProcNode(node, delete_rows);
	}
}

void
bulk_delete_install(QueryDesc *query)
{
	const ModifyTableState *modify = (ModifyTableState *) query->planstate;

	if (query->operation == CMD_DELETE && IsA(modify, ModifyTableState) &&
	    !query->plannedstmt->hasReturning && modify->mt_transition_capture == NULL &&
	    query->crosscheck_snapshot == InvalidSnapshot)
		take_over(modify, outerPlanState(modify));
}
