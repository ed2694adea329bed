#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/history/as_of.h"
#include "pg/history/version.h"
#include "pg/names.h"

#define FETCH_ROWS 1000

PG_FUNCTION_INFO_V1(carbonlake_as_of);
PG_FUNCTION_INFO_V1(carbonlake_as_of_support);
PG_FUNCTION_INFO_V1(carbonlake_at_version);

LakeSource *
as_of_open_source(Relation relation, const Node *mark, PlanState *node)
{
	NullableDatum values[2];

	for (int i = 0; i < (int) lengthof(values); i++)
	{
		ExprState *argument = ExecInitExprWithParams(list_nth(((const FuncExpr *) mark)->args, i),
		                                             node->state->es_param_list_info);

		values[i].value =
		    ExecEvalExprSwitchContext(argument, node->ps_ExprContext, &values[i].isnull);
	}
	return version_open_source(relation, version_request(values[0], values[1]));
}

Datum
carbonlake_at_version(PG_FUNCTION_ARGS)
{
	elog(ERROR, "a scan of a lake table left its version to the executor");
}

/* The caller closes it. */
static Relation
open_table_of_type(Oid type)
{
	Oid relid = get_typ_typrelid(type);
	char kind = OidIsValid(relid) ? get_rel_relkind(relid) : '\0';
	Relation relation = OidIsValid(relid) && kind != RELKIND_COMPOSITE_TYPE
	                        ? table_open(relid, AccessShareLock)
	                        : NULL;

	if (relation == NULL || !(native_is_table(relation) || foreign_is_table(relation)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is not a lake table", format_type_be(type)),
		        errhint("Name the table as in carbonlake.as_of(NULL::sales, version => 3)."));
	return relation;
}

typedef struct ColumnSearch
{
	const Query *query;
	int varno;
	Index level;
	Bitmapset *attnums;
} ColumnSearch;

/* Returns true, ending the search, if every column may be used. */
static bool
find_used_columns(Node *node, void *context)
{
	ColumnSearch *search = context;
	const Var *var = (const Var *) node;
	bool all;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		search->level++;
		all = query_tree_walker((Query *) node, find_used_columns, search, QTW_IGNORE_JOINALIASES);
		search->level--;
		return all;
	}
	if (!IsA(node, Var) || var->varlevelsup != search->level)
		return expression_tree_walker(node, find_used_columns, search);
	if (var->varno == search->varno)
	{
		search->attnums = bms_add_member(search->attnums, var->varattno);
		return var->varattno == InvalidAttrNumber;
	}
	/* A join's merged column is in its condition too, but its whole row is not. */
	return var->varattno == InvalidAttrNumber &&
	       rt_fetch(var->varno, search->query->rtable)->rtekind == RTE_JOIN;
}

/*
 * A SELECT with an output for each attribute. Naming just the used ones lets the parser and the
 * rewriter apply column privileges and row security, as for any query.
 */
static Query *
select_used_columns(Relation relation, Query *outer, int varno)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	ColumnSearch search = {.query = outer, .varno = varno};
	bool all = query_tree_walker(outer, find_used_columns, &search, QTW_IGNORE_JOINALIASES);
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT ");
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		bool used = !attribute->attisdropped && (all || bms_is_member(i + 1, search.attnums));

		appendStringInfo(&sql, "%s%s", i > 0 ? ", " : "",
		                 used ? quote_identifier(NameStr(attribute->attname)) : "NULL");
	}
	appendStringInfo(&sql, " FROM ONLY %s", qualified_name(relation));
	return linitial(pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql.data)), sql.data,
	                                                   NULL, 0, NULL));
}

static List *
positional_arguments(const FuncExpr *call)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	List *args;

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", call->funcid);
	args = expand_function_arguments(copyObject(call->args), false, call->funcresulttype, function);
	ReleaseSysCache(function);
	return args;
}

/* Returns true at a column of any query. */
static bool
has_column(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_column, context, 0);
	return IsA(node, Var) || expression_tree_walker(node, has_column, context);
}

static RangeTblEntry *
as_subquery(PlannerInfo *root, int varno, const FuncExpr *call)
{
	RangeTblEntry *entry = copyObject(rt_fetch(varno, root->parse->rtable));
	Relation relation = open_table_of_type(call->funcresulttype);
	Query *query = select_used_columns(relation, root->parse, varno);
	List *args = list_delete_first(positional_arguments(call));
	Var *anchor = makeVar(1, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);

	table_close(relation, NoLock);
	IncrementVarSublevelsUp((Node *) args, 1, 0);

	/* Once pulled up, a mark with another table's column would be a join condition. */
	entry->security_barrier = has_column((Node *) args, NULL);

	/* So would one with no column of its own table, under an outer join since PostgreSQL 16. */
	args = lappend(
	    args, makeRelabelType((Expr *) anchor, INTERNALOID, -1, InvalidOid, COERCE_IMPLICIT_CAST));
	query->jointree->quals = (Node *) makeFuncExpr(as_of_mark_function(), BOOLOID, args, InvalidOid,
	                                               InvalidOid, COERCE_EXPLICIT_CALL);
	query->hasSubLinks |= checkExprHasSubLink((Node *) args);
	root->glob->dependsOnRole |= query->hasRowSecurity;
	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = query;
	entry->functions = NIL;
	return entry;
}

/*
 * The planner asks to simplify a function in FROM just before it pulls subqueries up. It goes on
 * with the entry that it holds, which is by then out of the range table. Unlike planner_hook, this
 * works on a session's first query.
 */
static void
replace_calls(PlannerInfo *root, Oid function)
{
	ListCell *cell;

	foreach (cell, root->parse->rtable)
	{
		const RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);
		const FuncExpr *call;

		if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
		    list_length(entry->functions) != 1)
			continue;
		call = (FuncExpr *) linitial_node(RangeTblFunction, entry->functions)->funcexpr;
		if (!IsA(call, FuncExpr) || call->funcid != function)
			continue;
		lfirst(cell) = as_subquery(root, foreach_current_index(cell) + 1, call);
	}
}

/* Serves both as_of() and the mark. */
Datum
carbonlake_as_of_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSelectivity))
	{
		SupportRequestSelectivity *estimate = (SupportRequestSelectivity *) request;

		estimate->selectivity = 1;
		PG_RETURN_POINTER(estimate);
	}
	if (IsA(request, SupportRequestSimplify))
	{
		SupportRequestSimplify *simplify = (SupportRequestSimplify *) request;

		if (simplify->root != NULL && simplify->root->parse != NULL && simplify->fcall->funcretset)
			replace_calls(simplify->root, simplify->fcall->funcid);
	}
	PG_RETURN_POINTER(NULL);
}

/* Runs only where a subquery cannot stand in: in a select list, ROWS FROM or WITH ORDINALITY. */
Datum
carbonlake_as_of(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid types[] = {type, INT8OID, TIMESTAMPTZOID};
	Datum values[] = {0, PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)};
	char nulls[] = {'n', PG_ARGISNULL(1) ? 'n' : ' ', PG_ARGISNULL(2) ? 'n' : ' '};
	Portal cursor;

	table_close(open_table_of_type(type), NoLock);
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	cursor = SPI_cursor_open_with_args(
	    NULL, "SELECT (r.*)::record FROM carbonlake.as_of($1, $2, $3) r", lengthof(types), types,
	    values, nulls, true, CURSOR_OPT_NO_SCROLL);
	do
	{
		SPI_cursor_fetch(cursor, true, FETCH_ROWS);
		for (uint64 i = 0; i < SPI_processed; i++)
		{
			bool is_null;
			Datum row = SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &is_null);
			HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(row)};

			tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
			tuplestore_puttuple(result->setResult, &tuple);
			if (PointerGetDatum(tuple.t_data) != row)
				pfree(tuple.t_data);
		}
		SPI_freetuptable(SPI_tuptable);
	} while (SPI_processed > 0);
	SPI_cursor_close(cursor);
	SPI_finish();
	return 0;
}
