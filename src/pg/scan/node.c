/* The life cycle and EXPLAIN output that the executor nodes share. */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/partition.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"

#include "pg/history/as_of.h"
#include "pg/lake.h"
#include "pg/scan/node.h"

Node *
lake_node_create(size_t size_bytes, const CustomExecMethods *methods)
{
	CustomScanState *node = palloc0(size_bytes);

	NodeSetTag(node, T_CustomScanState);
	node->methods = methods;
	return (Node *) node;
}

void
lake_node_begin(LakeScanState *state, Relation relation, List *filter, int eflags)
{
	state->relation = relation;
	state->sample = sample_take_from_filter(&filter);
	state->filter = filter;
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	if (as_of_find_mark(filter) == NULL)
		state->source = native_is_table(relation)
		                    ? native_open_source(relation, state->base.ss.ps.state->es_snapshot)
		                    : foreign_open_source(relation);
	state->run_context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake run", ALLOCSET_DEFAULT_SIZES);
}

void
lake_node_describe(LakeScanState *state, List *used_fields)
{
	Node *mark = as_of_find_mark(state->filter);
	ListCell *cell;

	/* A past version may depend on parameters, so each run opens its own. */
	if (mark != NULL)
		state->source = as_of_open_source(state->relation, mark, &state->base.ss.ps);
	state->builder = builder_for_execution(state->relation, state->source, &state->base.ss.ps);
	state->builder->used_fields = used_fields;
	if (state->sample.clause != NULL)
		sample_describe(&state->sample, state->builder);
	foreach (cell, list_delete_ptr(list_copy(state->filter), mark))
	{
		const cl_expr *condition = builder_condition(state->builder, lfirst(cell));

		if (condition == NULL)
			elog(ERROR, "the core refused a filter that it accepted during planning");
		lake_check(cl_query_filter(state->builder->query, condition));
	}
}

void
lake_node_start(LakeScanState *state, int num_outputs)
{
	state->cursor = cursor_start(state->builder, num_outputs, state->base.ss.ps.instrument != NULL);
}

void
lake_node_end_run(CustomScanState *node)
{
	LakeScanState *state = (LakeScanState *) node;

	if (state->builder == NULL)
		return;
	cl_query_count(state->builder->query, &state->counters);
	state->builder = NULL;
	state->cursor = NULL;
	ExecClearTuple(node->ss.ss_ScanTupleSlot);
	MemoryContextReset(state->run_context);
}

bool
uses_params(Node *tree, void *params)
{
	if (tree != NULL && IsA(tree, Param) && ((Param *) tree)->paramkind == PARAM_EXEC)
		return bms_is_member(((Param *) tree)->paramid, params);
	return expression_tree_walker(tree, uses_params, params);
}

Bitmapset *
referenced_attnums(Node *tree)
{
	Bitmapset *attnums = NULL;
	ListCell *cell;

	foreach (cell, pull_var_clause(tree, PVC_RECURSE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS))
		attnums = bms_add_member(attnums, lfirst_node(Var, cell)->varattno -
		                                      FirstLowInvalidHeapAttributeNumber);
	return attnums;
}

List *
lake_node_deparse(LakeScanState *state, List *exprs, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, state->base.ss.ps.plan, ancestors);
	bool qualify = es->verbose || state->base.custom_ps != NIL;
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, exprs)
		texts = lappend(texts, deparse_expression(lfirst(cell), context, qualify, false));
	return texts;
}

void
lake_node_explain_clauses(LakeScanState *state, const char *label, List *clauses, List *ancestors,
                          ExplainState *es)
{
	if (clauses != NIL)
		ExplainPropertyText(label,
		                    linitial(lake_node_deparse(
		                        state, list_make1(make_ands_explicit(clauses)), ancestors, es)),
		                    es);
}

void
lake_node_explain_notes(List *notes, ExplainState *es)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, notes)
		texts = lappend(texts, strVal(lfirst(cell)));
	if (es->verbose && texts != NIL)
		ExplainPropertyList("Not Pushed", texts, es);
}

void
explain_counter_group(const char *label, const NamedCounter *counters, ExplainState *es)
{
	StringInfoData line;

	initStringInfo(&line);
	for (; counters->name != NULL; counters++)
	{
		if (es->format == EXPLAIN_FORMAT_TEXT)
			appendStringInfo(&line, " %c%s=" UINT64_FORMAT, pg_ascii_tolower(counters->name[0]),
			                 counters->name + 1, counters->value);
		else
			ExplainPropertyUInteger(psprintf("%s %s", label, counters->name), NULL, counters->value,
			                        es);
	}
	if (line.len > 0)
		ExplainPropertyText(label, line.data + 1, es);
}

static void
explain_counters(LakeScanState *state, ExplainState *es)
{
	cl_counters total = state->counters;
	bool shows_zeros = es->format != EXPLAIN_FORMAT_TEXT;

	if (state->builder != NULL)
		cl_query_count(state->builder->query, &total);
	explain_counter_group(
	    "Files",
	    (NamedCounter[]){{"Read", total.files_read}, {"Skipped", total.files_skipped}, {NULL}}, es);
	explain_counter_group("Blocklets",
	                      (NamedCounter[]){{"Read", total.blocklets_read},
	                                       {"Skipped", total.blocklets_skipped},
	                                       {NULL}},
	                      es);
	explain_counter_group("Pages",
	                      (NamedCounter[]){{"Read", total.pages_read},
	                                       {"Skipped", total.pages_skipped},
	                                       {"Cached", total.pages_cached},
	                                       {NULL}},
	                      es);
	if (total.index_lookups > 0 || shows_zeros)
		explain_counter_group(
		    "Index",
		    (NamedCounter[]){{"Lookups", total.index_lookups}, {"Rows", total.index_rows}, {NULL}},
		    es);
	if (total.column_group_rows > 0 || shows_zeros)
		ExplainPropertyUInteger("Column Group Rows", NULL, total.column_group_rows, es);
	if (total.files_summarized > 0 || shows_zeros)
		ExplainPropertyUInteger("Files From Statistics", NULL, total.files_summarized, es);
	if (total.files_preaggregated > 0 || shows_zeros)
		ExplainPropertyUInteger("Files From Pre-aggregate", NULL, total.files_preaggregated, es);
	ExplainPropertyUInteger("Bytes Read", NULL, total.bytes_read, es);
	if (total.store_requests > 0 || total.store_cache_hits > 0 || shows_zeros)
		explain_counter_group("Store",
		                      (NamedCounter[]){{"Requests", total.store_requests},
		                                       {"Bytes", total.store_bytes},
		                                       {"Hits", total.store_cache_hits},
		                                       {NULL}},
		                      es);
	if (total.spilled_bytes > 0 || shows_zeros)
		ExplainPropertyUInteger("Spilled Bytes", NULL, total.spilled_bytes, es);
}

/* The counters tell of the values in all rows, as they show what the bounds and indexes find. */
static bool
has_row_security(Relation relation)
{
	const Oid relid = RelationGetRelid(relation);
	ListCell *cell;

	foreach (cell, lcons_oid(relid, get_partition_ancestors(relid)))
	{
		if (check_enable_rls(lfirst_oid(cell), InvalidOid, true) == RLS_ENABLED)
			return true;
	}
	return false;
}

static void
explain_sample(LakeScanState *state, List *ancestors, ExplainState *es)
{
	const TableSampleClause *clause = state->sample.clause;
	List *args = list_copy(clause->args);

	if (clause->repeatable != NULL)
		args = lappend(args, clause->repeatable);
	sample_explain(&state->sample, lake_node_deparse(state, args, ancestors, es), es);
}

void
lake_node_explain(LakeScanState *state, const Bitmapset *attnums, List *ancestors, ExplainState *es)
{
	TupleDesc descriptor = RelationGetDescr(state->relation);
	List *names = NIL;

	if (state->sample.clause != NULL)
		explain_sample(state, ancestors, es);
	lake_node_explain_clauses(state, "Pushed Filter", state->filter, ancestors, es);
	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		const char *name = NameStr(TupleDescAttr(descriptor, attnum - 1)->attname);

		if (bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, attnums))
			names = lappend(names, (char *) quote_identifier(name));
	}
	if (names != NIL || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyList("Columns", names, es);
	if (es->analyze && !has_row_security(state->relation))
		explain_counters(state, es);
}
