#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/names.h"
#include "pg/native/queue.h"
#include "pg/overwrite/statements.h"

/* A position is in our text, and not in the statement that the client sent. */
static void
show_position(void *text)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

/* NULL unless the text is one statement. */
static Node *
parse_one(const char *text, RawParseMode mode)
{
	ErrorContextCallback context = {error_context_stack, show_position, (void *) text};
	List *statements;

	error_context_stack = &context;
	statements = raw_parser(text, mode);
	error_context_stack = context.previous;
	return list_length(statements) == 1 ? linitial_node(RawStmt, statements)->stmt : NULL;
}

static Node *
parse_query(const char *text)
{
	Node *query = parse_one(text, RAW_PARSE_DEFAULT);

	if (query == NULL || !IsA(query, SelectStmt))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"query\" must be one SELECT, VALUES or TABLE statement"));
	return query;
}

/* A lone star is a select list's own syntax, which the analysis of expressions cannot take. */
static bool
is_expression(const ResTarget *target)
{
	return target->name == NULL && !(IsA(target->val, ColumnRef) &&
	                                 IsA(linitial(((ColumnRef *) target->val)->fields), A_Star));
}

/* This mode takes all that may follow the word SELECT. */
static Node *
parse_predicate(const char *text)
{
	SelectStmt *select = (SelectStmt *) parse_one(text, RAW_PARSE_PLPGSQL_EXPR);
	SelectStmt *bare = (SelectStmt *) parse_one("true", RAW_PARSE_PLPGSQL_EXPR);

	bare->targetList = select->targetList;
	if (!equal(select, bare) || list_length(select->targetList) != 1 ||
	    !is_expression(linitial_node(ResTarget, select->targetList)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"replace_where\" must be one condition"));
	return linitial_node(ResTarget, select->targetList)->val;
}

static const char *
column_name(Relation relation, int attnum)
{
	return quote_identifier(
	    NameStr(TupleDescAttr(RelationGetDescr(relation), attnum - 1)->attname));
}

static const char *
column_list(Relation relation, List *attnums)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, attnums)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
		                 column_name(relation, lfirst_int(cell)));
	return list.data;
}

/* As in COPY, generated columns are left out, and identity columns take the values given. */
static const char *
insert_text(Relation relation)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	bool has_generated = false;
	List *attnums = NIL;

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (attribute->attisdropped)
			continue;
		if (attribute->attgenerated != '\0')
			has_generated = true;
		else
			attnums = lappend_int(attnums, i + 1);
	}
	return psprintf("INSERT INTO %s %s OVERRIDING SYSTEM VALUE SELECT", qualified_name(relation),
	                has_generated ? psprintf("(%s)", column_list(relation, attnums)) : "");
}

RawCommand
insert_rows(Relation relation, const char *query, const char *predicate)
{
	InsertStmt *insert = (InsertStmt *) parse_one(
	    psprintf("%s %s", insert_text(relation), predicate != NULL ? "RETURNING NULL IS TRUE" : ""),
	    RAW_PARSE_DEFAULT);

	insert->selectStmt = parse_query(query);
	if (predicate != NULL)
		castNode(BooleanTest, linitial_node(ResTarget, compat_returning_list(insert))->val)->arg =
		    (Expr *) parse_predicate(predicate);
	return (RawCommand){(Node *) insert, query};
}

RawCommand
insert_into_partitions(Relation relation, const char *query, List *attnums)
{
	const char *columns = column_list(relation, attnums);
	SelectStmt *select = (SelectStmt *) parse_one(
	    psprintf("WITH carbonlake_inserted AS (%s RETURNING %s) "
	             "SELECT %s, pg_catalog.count(*) FROM carbonlake_inserted GROUP BY %s",
	             insert_text(relation), columns, columns, columns),
	    RAW_PARSE_DEFAULT);
	Node *insert = linitial_node(CommonTableExpr, select->withClause->ctes)->ctequery;

	castNode(InsertStmt, insert)->selectStmt = parse_query(query);
	return (RawCommand){(Node *) select, query};
}

RawCommand
delete_rows_where(Relation relation, const char *predicate)
{
	const char *text = psprintf("DELETE FROM ONLY %s", qualified_name(relation));
	DeleteStmt *delete = (DeleteStmt *) parse_one(text, RAW_PARSE_DEFAULT);

	if (predicate != NULL)
		delete->whereClause = parse_predicate(predicate);
	return (RawCommand){(Node *) delete, predicate != NULL ? predicate : text};
}

/* Takes the next of `params` unless the value is NULL. */
static void
append_equality(StringInfo sql, Relation relation, int attnum, NullableDatum value,
                ParamListInfo params)
{
	Oid type = TupleDescAttr(RelationGetDescr(relation), attnum - 1)->atttypid;

	if (value.isnull)
	{
		appendStringInfo(sql, "%s IS NULL", column_name(relation, attnum));
		return;
	}
	params->params[params->numParams++] =
	    (ParamExternData){.value = value.value, .pflags = PARAM_FLAG_CONST, .ptype = type};
	generate_operator_clause(sql, column_name(relation, attnum), type,
	                         lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
	                         psprintf("$%d", params->numParams), type);
}

RawCommand
delete_partitions(Relation relation, List *attnums, List *partitions)
{
	ParamListInfo params = makeParamList(list_length(attnums) * list_length(partitions));
	StringInfoData sql;
	ListCell *cell;

	params->numParams = 0;
	initStringInfo(&sql);
	appendStringInfo(&sql, "DELETE FROM ONLY %s WHERE false", qualified_name(relation));
	foreach (cell, partitions)
	{
		const NullableDatum *values = lfirst(cell);

		for (int i = 0; i < list_length(attnums); i++)
		{
			appendStringInfoString(&sql, i == 0 ? " OR " : " AND ");
			append_equality(&sql, relation, list_nth_int(attnums, i), values[i], params);
		}
	}
	return (RawCommand){parse_one(sql.data, RAW_PARSE_DEFAULT), sql.data, params};
}

static Query *
analyze_command(RawCommand command)
{
	ErrorContextCallback context = {error_context_stack, show_position, (void *) command.text};
	int num_params = command.params != NULL ? command.params->numParams : 0;
	Oid *types = palloc(num_params * sizeof(Oid));
	RawStmt *raw = makeNode(RawStmt);
	List *queries;

	for (int i = 0; i < num_params; i++)
		types[i] = command.params->params[i].ptype;
	raw->stmt = copyObject(command.tree);
	error_context_stack = &context;
	queries = pg_analyze_and_rewrite_fixedparams(raw, command.text, types, num_params, NULL);
	error_context_stack = context.previous;
	if (list_length(queries) != 1 || linitial_node(Query, queries)->querySource != QSRC_ORIGINAL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot overwrite a table that has rules on INSERT or DELETE"),
		        errhint("Run DELETE and INSERT in one transaction."));
	return linitial(queries);
}

void
command_check(RawCommand command)
{
	(void) analyze_command(command);
}

/* SPI would move the snapshot on to the newest command. */
uint64
command_run(RawCommand command, Snapshot snapshot, DestReceiver *receiver)
{
	PlannedStmt *plan;
	QueryDesc *query;
	uint64 count;

	PushCopiedSnapshot(snapshot);
	plan = pg_plan_query(analyze_command(command), command.text, 0, command.params);
	query = CreateQueryDesc(plan, command.text, GetActiveSnapshot(), InvalidSnapshot, receiver,
	                        command.params, NULL, 0);
	queue_keep_snapshot(query);
	ExecutorStart(query, 0);
	compat_executor_run(query);
	ExecutorFinish(query);
	count = query->estate->es_processed;
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	CommandCounterIncrement();
	return count;
}
