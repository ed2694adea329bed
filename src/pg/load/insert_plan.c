/*
 * Adds a load's rows through PostgreSQL's executor, which applies defaults, constraints, triggers
 * and partition routing. The plan is that of INSERT ... VALUES ($1, ...), with its source of one
 * row replaced by one that sets the parameters again for each row of the input.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "parser/parser.h"
#include "rewrite/prs2lock.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/load/load.h"
#include "pg/load/rejects.h"
#include "pg/names.h"
#include "pg/types/types.h"

typedef struct Feed
{
	Load *load;
	ParamListInfo parameters;
	PlanState *source;
	ResultRelInfo *target;

	/* Whether these are tried before the executor does, so that a row that fails can be skipped. */
	bool checks_storage;
	bool checks_constraints;

	/* For each of the input's columns. */
	DatumReader **readers; /* NULL unless the column is plain. */
	DatumWriter **writers; /* To try whether a lake table can store a value. */
	bool *is_unfinished;
} Feed;

static char *
insert_statement(const Load *load)
{
	const Input *input = load->input;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "INSERT INTO %s ", qualified_name(load->relation));
	if (input->num_columns == 0)
		return psprintf("%sDEFAULT VALUES", sql.data);
	for (int i = 0; i < input->num_columns; i++)
		appendStringInfo(&sql, "%s%s", i == 0 ? "(" : ", ",
		                 quote_identifier(input->columns[i]->name));
	appendStringInfoString(&sql, ") OVERRIDING SYSTEM VALUE VALUES ");
	for (int i = 0; i < input->num_columns; i++)
		appendStringInfo(&sql, "%s$%d", i == 0 ? "(" : ", ", i + 1);
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

/* COPY ignores rules, and an INSERT cannot. */
static void
refuse_rules(Relation relation)
{
	for (int i = 0; relation->rd_rules != NULL && i < relation->rd_rules->numLocks; i++)
	{
		if (relation->rd_rules->rules[i]->event == CMD_INSERT)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("cannot load table \"%s\", which has a rule on INSERT",
			               RelationGetRelationName(relation)),
			        errhint("Use COPY."));
	}
}

static PlannedStmt *
plan_statement(const Load *load, const char *sql)
{
	const Input *input = load->input;
	Oid *types = palloc(input->num_columns * sizeof(Oid));
	List *queries;

	for (int i = 0; i < input->num_columns; i++)
		types[i] = input->columns[i]->type;
	queries = pg_analyze_and_rewrite_fixedparams(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql,
	                                             types, input->num_columns, NULL);
	return pg_plan_query(linitial(queries), sql, 0, NULL);
}

/* Such a trigger may mend a row before it is checked. */
static bool
has_before_row_trigger(Relation root)
{
	bool is_partitioned = root->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	Oid relid = RelationGetRelid(root);
	bool found = false;
	ListCell *cell;

	foreach (cell, is_partitioned ? find_all_inheritors(relid, AccessShareLock, NULL)
	                              : list_make1_oid(relid))
	{
		Relation relation = table_open(lfirst_oid(cell), NoLock);

		found = found || (relation->trigdesc != NULL && relation->trigdesc->trig_insert_before_row);
		table_close(relation, NoLock);
	}
	return found;
}

static Feed *
create_feed(Load *load)
{
	const Input *input = load->input;
	TupleDesc descriptor = RelationGetDescr(load->relation);
	const cl_schema *schema = lake_schema_from_tupdesc(descriptor);
	Feed *feed = palloc0(sizeof(Feed));

	feed->load = load;
	feed->parameters = makeParamList(input->num_columns);
	feed->parameters->paramFetchArg = feed;
	feed->checks_storage = rejects_have_room(load) && !has_before_row_trigger(load->relation);
	feed->checks_constraints = feed->checks_storage && descriptor->constr != NULL;
	feed->readers = (DatumReader **) palloc0(input->num_columns * sizeof(DatumReader *));
	feed->writers = (DatumWriter **) palloc0(input->num_columns * sizeof(DatumWriter *));
	feed->is_unfinished = palloc(input->num_columns * sizeof(bool));
	for (int i = 0; i < input->num_columns; i++)
	{
		const LoadColumn *column = input->columns[i];
		const cl_field *field = &schema->fields[column - load->columns];
		cl_type read_as;

		feed->parameters->params[i] = (ParamExternData){.isnull = true, .ptype = column->type};
		if (column->is_plain)
			feed->readers[i] =
			    datum_reader_create(column->name, field, column->type, column->typmod, &read_as);
		feed->writers[i] = datum_writer_create(column->name, field, column->type, column->typmod);
	}
	return feed;
}

static void
set_parameters(const Feed *feed)
{
	Load *load = feed->load;
	const Input *input = load->input;
	ParamExternData *parameters = feed->parameters->params;

	memset(feed->is_unfinished, false, input->num_columns * sizeof(bool));
	for (int i = 0; i < input->num_unfinished; i++)
	{
		int index = input->unfinished[i];
		cl_value stored;

		feed->is_unfinished[index] = true;
		parameters[index].value = load_finish_value(load, index, &parameters[index].isnull);
		if (feed->checks_storage && !parameters[index].isnull)
			datum_write(feed->writers[index], parameters[index].value, &stored);
	}
	load_leave_value(load);
	for (int i = 0; i < input->num_columns; i++)
	{
		if (feed->is_unfinished[i])
			continue;
		parameters[i].isnull = input->values[i].is_null;
		if (!parameters[i].isnull)
			parameters[i].value = datum_read(feed->readers[i], &input->values[i]);
	}
}

static bool
make_row(void *argument)
{
	const Feed *feed = argument;
	EState *estate = feed->source->state;
	TupleTableSlot *slot;

	set_parameters(feed);
	ResetExprContext(feed->source->ps_ExprContext);
	slot = ExecProject(feed->source->ps_ProjInfo);
	if (!feed->checks_constraints)
		return true;
	ResetPerTupleExprContext(estate);
	slot->tts_tableOid = RelationGetRelid(feed->load->relation);
	if (RelationGetDescr(feed->load->relation)->constr->has_generated_stored)
		ExecComputeStoredGenerated(feed->target, estate, slot, CMD_INSERT);
	ExecConstraints(feed->target, slot, estate);
	return true;
}

static TupleTableSlot *
next_input_row(PlanState *source)
{
	Feed *feed = source->state->es_param_list_info->paramFetchArg;

	while (load_next_row(feed->load))
	{
		if (rejects_try(feed->load, make_row, feed))
		{
			feed->load->num_loaded++;
			return source->ps_ResultTupleSlot;
		}
	}
	return NULL;
}

static void
connect_feed(Feed *feed, const QueryDesc *query)
{
	PlanState *source = outerPlanState(query->planstate);

	if (!IsA(query->planstate, ModifyTableState) || !IsA(source, ResultState) ||
	    outerPlanState(source) != NULL)
		elog(ERROR, "the plan of a load is not a plain INSERT");
	feed->source = source;
	feed->target = ((ModifyTableState *) query->planstate)->resultRelInfo;
	ExecSetExecProcNode(source, next_input_row);
}

void
plan_insert_rows(Load *load)
{
	const char *sql = insert_statement(load);
	int64 loaded_before = load->num_loaded;
	Feed *feed = create_feed(load);
	const char *file;
	QueryDesc *query;

	refuse_rules(load->relation);
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	query = CreateQueryDesc(plan_statement(load, sql), sql, GetActiveSnapshot(), InvalidSnapshot,
	                        None_Receiver, feed->parameters, NULL, 0);
	ExecutorStart(query, 0);
	connect_feed(feed, query);
	compat_executor_run(query);

	/* A trigger may have turned rows away. Those that fire from here on concern no one file. */
	load->num_loaded = loaded_before + (int64) query->estate->es_processed;
	file = load->position.file;
	load->position.file = NULL;
	ExecutorFinish(query);
	ExecutorEnd(query);
	load->position.file = file;
	FreeQueryDesc(query);
	PopActiveSnapshot();
}
