/* Adds a load's rows straight to a table's pending rows, without making Datums of them. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/load/load.h"
#include "pg/load/rejects.h"
#include "pg/native/changes.h"
#include "pg/native/source.h"
#include "pg/types/types.h"

typedef struct Direct
{
	Load *load;
	TableWrites *writes;
	const cl_schema *schema;
	const int *attribute_fields; /* As LakeSource.fields. */
	const RowRules *rules;       /* NULL unless the log declares some. */

	/* For each of the input's columns. */
	int *fields;
	DatumWriter **writers;

	bool is_in_order; /* The input's columns are the fields. */
	cl_value *row;    /* Otherwise this has the defaults, and takes the input's values. */
	int num_required;
	int *required_fields;
} Direct;

static bool
has_insert_triggers(Relation relation)
{
	const TriggerDesc *triggers = relation->trigdesc;

	return triggers != NULL &&
	       (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
	        triggers->trig_insert_before_statement || triggers->trig_insert_after_statement);
}

static bool
needs_executor(Relation relation)
{
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;

	return relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
	       relation->rd_rel->relispartition || has_insert_triggers(relation) ||
	       (constraints != NULL && constraints->num_check > 0);
}

static void
open_table(Direct *direct)
{
	Relation relation = direct->load->relation;

	if (relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
	{
		const Target *target = target_open(relation, TARGET_ADD);
		cl_write_rules declared;

		lake_check(cl_snapshot_write_rules(target->base, false, &declared));
		direct->writes = target->writes;
		direct->schema = target->schema;
		direct->attribute_fields = match_written_columns(relation, target->schema);
		direct->rules = declared.num_rules > 0 ? target->rules : NULL;
		return;
	}
	direct->writes = changes_open_for_insert(relation);
	direct->schema = changes_schema(changes_open(relation));
	direct->attribute_fields = source_map_fields(relation, direct->schema);
	direct->rules = changes_open(relation)->rules;
}

static DatumWriter *
make_writer(const Direct *direct, const LoadColumn *column)
{
	int field = direct->attribute_fields[column->attnum - 1];

	return datum_writer_create(column->name, &direct->schema->fields[field], column->type,
	                           column->typmod);
}

/* False unless the column, which the input lacks, has the same value in every row. */
static bool
set_default(Direct *direct, const LoadColumn *column, cl_value *value)
{
	Expr *expression = (Expr *) build_column_default(direct->load->relation, column->attnum);
	Datum datum;

	if (expression == NULL)
		return !DomainHasConstraints(column->type);
	expression = expression_planner(expression);
	if (contain_volatile_functions((Node *) expression))
		return false;
	datum = ExecEvalExpr(ExecInitExpr(expression, NULL), CreateStandaloneExprContext(),
	                     &value->is_null);
	if (!value->is_null)
		datum_write(make_writer(direct, column), datum, value);
	return true;
}

/* A foreign table's data may be of another type than its column. */
static bool
is_stored_exactly(const LoadColumn *column, const cl_field *stored)
{
	return !column->is_plain || (cl_type_widens(&column->exact, &stored->type) &&
	                             cl_type_widens(&stored->type, &column->exact));
}

/* False if some column needs PostgreSQL for each row. */
static bool
map_columns(Direct *direct)
{
	const Load *load = direct->load;
	const Input *input = load->input;
	int index = 0;

	direct->is_in_order = input->num_columns == direct->schema->num_fields;
	for (int i = 0; i < load->num_columns; i++)
	{
		const LoadColumn *column = &load->columns[i];
		int field = direct->attribute_fields[column->attnum - 1];

		if (index == input->num_columns || input->columns[index] != column)
		{
			if (column->is_generated || !set_default(direct, column, &direct->row[field]))
				return false;
			continue;
		}
		if (!is_stored_exactly(column, &direct->schema->fields[field]))
			return false;
		direct->is_in_order = direct->is_in_order && field == index;
		direct->fields[index] = field;
		direct->writers[index++] = make_writer(direct, column);
	}
	return true;
}

static const LoadColumn *
column_of_field(const Direct *direct, int field)
{
	for (int i = 0; i < direct->load->num_columns; i++)
	{
		if (direct->attribute_fields[direct->load->columns[i].attnum - 1] == field)
			return &direct->load->columns[i];
	}
	return NULL;
}

static bool
prepare(Direct *direct)
{
	TupleDesc descriptor = RelationGetDescr(direct->load->relation);
	int num_fields = direct->schema->num_fields;

	direct->fields = palloc(direct->load->num_columns * sizeof(int));
	direct->writers = (DatumWriter **) palloc(direct->load->num_columns * sizeof(DatumWriter *));
	direct->row = palloc(num_fields * sizeof(cl_value));
	direct->required_fields = palloc(num_fields * sizeof(int));
	for (int field = 0; field < num_fields; field++)
	{
		const LoadColumn *column = column_of_field(direct, field);

		direct->row[field] = (cl_value){.is_null = true};
		if (!direct->schema->fields[field].nullable ||
		    (column != NULL && TupleDescAttr(descriptor, column->attnum - 1)->attnotnull))
			direct->required_fields[direct->num_required++] = field;
	}
	return map_columns(direct);
}

/* A value for each field. */
static inline cl_value *
arrange_row(const Direct *direct)
{
	const Input *input = direct->load->input;

	if (direct->is_in_order)
		return input->values;
	for (int i = 0; i < input->num_columns; i++)
		direct->row[direct->fields[i]] = input->values[i];
	return direct->row;
}

/* The first field that is NULL and must not be, or -1. */
static inline int
find_forbidden_null(const Direct *direct, const cl_value *row)
{
	for (int i = 0; i < direct->num_required; i++)
	{
		if (unlikely(row[direct->required_fields[i]].is_null))
			return direct->required_fields[i];
	}
	return -1;
}

static void
report_null(const Direct *direct, int field)
{
	Relation relation = direct->load->relation;
	const LoadColumn *column = column_of_field(direct, field);

	direct->load->position.column = column;
	ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
	        errmsg("null value in column \"%s\" of relation \"%s\" violates not-null constraint",
	               column ? column->name : lake_from_utf8(direct->schema->fields[field].name),
	               RelationGetRelationName(relation)),
	        column ? errtablecol(relation, column->attnum) : errtable(relation));
}

static bool
finish_row(void *argument)
{
	const Direct *direct = argument;
	Load *load = direct->load;
	const Input *input = load->input;
	cl_value *row = direct->is_in_order ? input->values : direct->row;
	int field;

	for (int i = 0; i < input->num_unfinished; i++)
	{
		int index = input->unfinished[i];
		cl_value *value = &row[direct->fields[index]];
		bool is_null;
		Datum datum = load_finish_value(load, index, &is_null);

		value->is_null = is_null;
		if (!is_null)
			datum_write(direct->writers[index], datum, value);
	}
	load_leave_value(load);
	if ((field = find_forbidden_null(direct, row)) >= 0)
		report_null(direct, field);
	if (direct->rules != NULL)
		rules_check(direct->rules, load->relation, row);
	return true;
}

/* PostgreSQL counts nothing for a relation without storage, unless it is linked for the moment. */
static void
count_inserts(Relation relation, int64 count)
{
	bool needs_link = !relation->pgstat_enabled && pgstat_track_counts;

	if (needs_link)
		relation->pgstat_enabled = true;
	pgstat_count_heap_insert(relation, count);
	if (!needs_link)
		return;
	pgstat_unlink_relation(relation);
	relation->pgstat_enabled = false;
}

bool
direct_insert_rows(Load *load)
{
	Direct direct = {.load = load};
	CommandId command = GetCurrentCommandId(true);
	int64 loaded_before = load->num_loaded;
	ItemPointerData tid;

	if (needs_executor(load->relation))
		return false;
	open_table(&direct);
	if (!prepare(&direct))
		return false;
	while (load_next_row(load))
	{
		const cl_value *row = arrange_row(&direct);

		if ((load->input->num_unfinished > 0 || direct.rules != NULL ||
		     find_forbidden_null(&direct, row) >= 0) &&
		    !rejects_try(load, finish_row, &direct))
			continue;
		writes_insert(direct.writes, row, command, &tid);
		load->num_loaded++;
	}
	count_inserts(load->relation, load->num_loaded - loaded_before);
	return true;
}
