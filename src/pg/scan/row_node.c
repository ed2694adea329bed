/* The executor node that returns a lake table's rows. */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/history/as_of.h"
#include "pg/lake.h"
#include "pg/scan/parallel.h"
#include "pg/scan/row_node.h"

#define ATTNUM_MEMBER(attnum) ((attnum) -FirstLowInvalidHeapAttributeNumber)

/* Beyond this many rows, choosing the first ones early saves little. */
#define MAX_TOP_ROWS 1000000

typedef struct RowScanState
{
	SharedScanState scan;

	/* The part of the filter that stayed in PostgreSQL runs between these two sets of columns. */
	List *tested_columns;
	ExprState *residual;
	List *other_columns;
	bool needs_tid;
	bool feeds_update; /* Then each row that the core returns will be fetched whole. */

	ExprState *recheck; /* The pushed filter, for EvalPlanQual. */
} RowScanState;

static List *
private_item(const CustomScanState *node, int index)
{
	return list_nth(((CustomScan *) node->ss.ps.plan)->custom_private, index);
}

/* Replaces a reference to the whole row with one to each column. */
static Bitmapset *
expand_whole_row(Bitmapset *attnums, TupleDesc descriptor)
{
	for (int i = 0; i < descriptor->natts && bms_is_member(ATTNUM_MEMBER(0), attnums); i++)
	{
		if (!TupleDescAttr(descriptor, i)->attisdropped)
			attnums = bms_add_member(attnums, ATTNUM_MEMBER(i + 1));
	}
	return attnums;
}

/* Adds the attributes that the plan's output and residual filter use. */
static Bitmapset *
add_used_attnums(const CustomScanState *node, Bitmapset *attnums)
{
	ListCell *cell;

	foreach (cell, private_item(node, ROW_SCAN_ATTNUMS))
		attnums = bms_add_member(attnums, ATTNUM_MEMBER(lfirst_int(cell)));
	return expand_whole_row(attnums, RelationGetDescr(node->ss.ss_currentRelation));
}

static bool
is_update_input(const Plan *plan, const Plan *top)
{
	return IsA(top, ModifyTable) && ((const ModifyTable *) top)->operation == CMD_UPDATE &&
	       outerPlan(top) == plan && plan->qual == NIL;
}

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	RowScanState *state = (RowScanState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	TupleDesc descriptor = RelationGetDescr(node->ss.ss_currentRelation);
	Bitmapset *tested =
	    expand_whole_row(referenced_attnums((Node *) plan->scan.plan.qual), descriptor);
	Bitmapset *used = add_used_attnums(node, NULL);

	lake_node_begin(&state->scan.lake, node->ss.ss_currentRelation, plan->custom_exprs, eflags);
	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		if (bms_is_member(ATTNUM_MEMBER(attnum), tested))
			state->tested_columns = lappend_int(state->tested_columns, attnum);
		else if (bms_is_member(ATTNUM_MEMBER(attnum), used))
			state->other_columns = lappend_int(state->other_columns, attnum);
	}
	state->needs_tid = bms_is_member(ATTNUM_MEMBER(SelfItemPointerAttributeNumber), used);
	state->feeds_update = is_update_input(&plan->scan.plan, estate->es_plannedstmt->planTree);

	/* So that a row that fails costs, and can fail on, none of its other columns. */
	state->residual = node->ss.ps.qual;
	node->ss.ps.qual = NULL;
	if (estate->es_epq_active != NULL)
	{
		List *filter = list_copy(state->scan.lake.filter);

		state->recheck =
		    ExecInitQual(list_delete_ptr(filter, as_of_find_mark(filter)), &node->ss.ps);
	}
}

/* The value of a LIMIT or OFFSET. Negative if it is NULL, or in error, which Limit reports. */
static int64
read_count(const QueryBuilder *builder, Node *node)
{
	Datum value;
	bool is_null;

	builder_evaluate(builder, node, &value, &is_null);
	return is_null ? -1 : DatumGetInt64(value);
}

static void
describe_top(QueryBuilder *builder, List *top)
{
	int64 limit = read_count(builder, linitial(top));
	int64 offset = lsecond(top) != NULL ? Max(read_count(builder, lsecond(top)), 0) : 0;
	List *columns = lthird(top);
	cl_sort_key *keys = palloc(list_length(columns) * sizeof(cl_sort_key));
	ListCell *cell;

	if (limit <= 0 || limit > MAX_TOP_ROWS || offset > MAX_TOP_ROWS)
		return;
	foreach (cell, columns)
	{
		List *key = lfirst(cell);

		keys[foreach_current_index(cell)] =
		    (cl_sort_key){.output = builder_column(builder, (AttrNumber) linitial_int(key))->output,
		                  .descending = lsecond_int(key),
		                  .nulls_first = lthird_int(key)};
	}
	lake_check(cl_query_top(builder->query, keys, list_length(columns), limit + offset));
}

static void
describe_columns(QueryBuilder *builder, const List *attnums, bool will_read)
{
	const ListCell *cell;

	foreach (cell, attnums)
	{
		int output = builder_column(builder, (AttrNumber) lfirst_int(cell))->output;

		if (will_read)
			lake_check(cl_query_will_read(builder->query, output));
	}
}

/* WHERE CURRENT OF may ask such a scan for its row's TID. */
static bool
runs_cursor(const EState *estate)
{
	return ActivePortal != NULL && ActivePortal->visible && ActivePortal->queryDesc != NULL &&
	       ActivePortal->queryDesc->estate == estate;
}

static void
start_run(RowScanState *state)
{
	LakeScanState *lake = &state->scan.lake;
	TupleTableSlot *slot = lake->base.ss.ss_ScanTupleSlot;
	MemoryContext previous = MemoryContextSwitchTo(lake->run_context);
	bool read_all = linitial_int(private_item(&lake->base, ROW_SCAN_READ_ALL));
	List *top = private_item(&lake->base, ROW_SCAN_TOP);

	state->needs_tid |= runs_cursor(lake->base.ss.ps.state);
	lake_node_describe(lake, private_item(&lake->base, ROW_SCAN_USED_FIELDS));
	describe_columns(lake->builder, state->tested_columns, read_all);
	describe_columns(lake->builder, state->other_columns, read_all && state->residual == NULL);
	if (top != NIL)
		describe_top(lake->builder, top);
	parallel_share_query(&state->scan);
	lake_node_start(lake, lake->builder->num_columns + 1);
	ExecStoreAllNullTuple(slot);
	slot->tts_tableOid = RelationGetRelid(lake->relation);
	MemoryContextSwitchTo(previous);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	RowScanState *state = (RowScanState *) node;
	TupleTableSlot *slot = node->ss_ScanTupleSlot;
	ExprContext *context = node->ps.ps_ExprContext;
	MemoryContext previous;

	if (state->scan.lake.cursor == NULL)
		start_run(state);
	previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	context->ecxt_scantuple = slot;
	for (ExecClearTuple(slot); cursor_next(state->scan.lake.cursor); ExecClearTuple(slot))
	{
		cursor_store_columns(state->scan.lake.cursor, state->tested_columns, slot);
		ExecStoreVirtualTuple(slot);
		if (state->feeds_update)
			cursor_announce_rows(state->scan.lake.cursor);
		if (state->needs_tid)
			cursor_store_tid(state->scan.lake.cursor, slot);
		if (ExecQual(state->residual, context))
		{
			cursor_store_columns(state->scan.lake.cursor, state->other_columns, slot);
			break;
		}
		InstrCountFiltered1(node, 1);
		ResetExprContext(context);
	}
	MemoryContextSwitchTo(previous);
	if (TTS_EMPTY(slot))
		parallel_report(&state->scan);
	return slot;
}

static bool
recheck_row(ScanState *node, TupleTableSlot *slot)
{
	RowScanState *state = (RowScanState *) node;
	ExprContext *context = node->ps.ps_ExprContext;

	context->ecxt_scantuple = slot;
	return ExecQual(state->recheck, context) && ExecQual(state->residual, context);
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
restart_scan(CustomScanState *node)
{
	lake_node_end_run(node);
	ExecScanReScan(&node->ss);
}

static void
explain_top(LakeScanState *lake, List *top, List *ancestors, ExplainState *es)
{
	List *counts =
	    lsecond(top) != NULL ? list_make2(linitial(top), lsecond(top)) : list_make1(linitial(top));
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, counts)
	{
		const Const *count = lfirst(cell);

		appendStringInfoString(&text, text.len > 0 ? " + " : "");
		if (IsA(count, Const) && !count->constisnull)
			appendStringInfo(&text, INT64_FORMAT, DatumGetInt64(count->constvalue));
		else
			appendStringInfoString(
			    &text, linitial(lake_node_deparse(lake, list_make1(lfirst(cell)), ancestors, es)));
	}
	foreach (cell, lthird(top))
	{
		List *key = lfirst(cell);
		Form_pg_attribute column =
		    TupleDescAttr(RelationGetDescr(lake->relation), linitial_int(key) - 1);

		appendStringInfo(&text, "%s%s%s", foreach_current_index(cell) > 0 ? ", " : " by ",
		                 quote_identifier(NameStr(column->attname)),
		                 lsecond_int(key) ? " DESC" : "");
		if (lthird_int(key) != lsecond_int(key))
			appendStringInfoString(&text, lthird_int(key) ? " NULLS FIRST" : " NULLS LAST");
	}
	ExplainPropertyText("Pushed Top-N", text.data, es);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	LakeScanState *lake = (LakeScanState *) node;
	List *top = private_item(node, ROW_SCAN_TOP);

	lake_node_explain_notes(private_item(node, ROW_SCAN_NOTES), es);
	if (top != NIL)
		explain_top(lake, top, ancestors, es);
	lake_node_explain(lake, add_used_attnums(node, referenced_attnums((Node *) lake->filter)),
	                  ancestors, es);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = "CarbonlakeScan",
	                                          .BeginCustomScan = begin_scan,
	                                          .ExecCustomScan = exec_scan,
	                                          .EndCustomScan = lake_node_end_run,
	                                          .ReScanCustomScan = restart_scan,
	                                          .EstimateDSMCustomScan = parallel_estimate,
	                                          .InitializeDSMCustomScan = parallel_initialize,
	                                          .ReInitializeDSMCustomScan = parallel_restart,
	                                          .InitializeWorkerCustomScan = parallel_join,
	                                          .ShutdownCustomScan = parallel_leave,
	                                          .ExplainCustomScan = explain_scan};

	return lake_node_create(sizeof(RowScanState), &methods);
}

const CustomScanMethods row_scan_methods = {.CustomName = "CarbonlakeScan",
                                            .CreateCustomScanState = create_state};
