/* carbonlake.changes() */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/history/access.h"
#include "pg/history/version.h"
#include "pg/lake.h"
#include "pg/types/types.h"

enum
{
	ARGUMENT_TABLE,
	ARGUMENT_FROM_VERSION,
	ARGUMENT_TO_VERSION,
	ARGUMENT_FROM_TIME,
	ARGUMENT_TO_TIME
};

/* Reads whole rows of a source. The arrays are by attribute. */
typedef struct RowReader
{
	TupleDesc descriptor;
	cl_query *query;
	DatumReader **readers; /* NULL for a dropped attribute. */
	cl_vector *vectors;
	Datum *values;
	bool *nulls;
} RowReader;

PG_FUNCTION_INFO_V1(carbonlake_changes);

/* The fields of the attributes that are not dropped. Returns how many. */
static int
list_fields(Relation relation, const LakeSource *source, int *fields)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	int count = 0;

	for (int i = 0; i < descriptor->natts; i++)
	{
		if (TupleDescAttr(descriptor, i)->attisdropped)
			continue;
		if (source->fields[i] < 0)
			source->missing(relation, (AttrNumber) (i + 1));
		fields[count++] = source->fields[i];
	}
	return count;
}

static RowReader
start_reader(TupleDesc descriptor, const LakeSource *source)
{
	cl_query **query = LAKE_OWNER(cl_query, CurrentMemoryContext);
	RowReader reader = {
	    .descriptor = descriptor,
	    .readers = palloc0(descriptor->natts * sizeof(DatumReader *)),
	    .vectors = palloc(descriptor->natts * sizeof(cl_vector)),
	    .values = palloc0(descriptor->natts * sizeof(Datum)),
	    .nulls = palloc(descriptor->natts * sizeof(bool)),
	};

	lake_check(cl_query_create(query));
	reader.query = *query;
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		const cl_expr *column;
		cl_type type;

		if (attribute->attisdropped)
			continue;
		reader.readers[i] = datum_reader_create(NameStr(attribute->attname),
		                                        &source->schema->fields[source->fields[i]],
		                                        attribute->atttypid, attribute->atttypmod, &type);
		lake_check(cl_query_column(reader.query, source->fields[i], &type, &column));
	}
	lake_check(cl_query_start(reader.query, source->source, false));
	return reader;
}

/* Returns the batch's rows, or 0 at the end. */
static uint32
read_batch(RowReader *reader)
{
	uint32 num_rows;
	int output = 0;

	lake_check(cl_query_next(reader->query, &num_rows));
	for (int i = 0; num_rows > 0 && i < reader->descriptor->natts; i++)
	{
		if (reader->readers[i] != NULL)
			lake_check(cl_query_output(reader->query, output++, &reader->vectors[i]));
	}
	return num_rows;
}

static Datum
read_row(RowReader *reader, uint32 row)
{
	for (int i = 0; i < reader->descriptor->natts; i++)
	{
		cl_value value = {.is_null = true};

		if (reader->readers[i] != NULL)
			cl_vector_value(&reader->vectors[i], row, &value);
		reader->nulls[i] = value.is_null;
		if (!value.is_null)
			reader->values[i] = datum_read(reader->readers[i], &value);
	}
	return HeapTupleGetDatum(heap_form_tuple(reader->descriptor, reader->values, reader->nulls));
}

static void
put_rows(ReturnSetInfo *result, const char *change, const VersionedTable *table, cl_snapshot *rows)
{
	RowReader reader =
	    start_reader(RelationGetDescr(table->relation), version_make_source(table, rows));
	Datum values[2] = {CStringGetTextDatum(change)};
	bool nulls[2] = {false, false};
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	uint32 num_rows;

	while ((num_rows = read_batch(&reader)) > 0)
	{
		for (uint32 row = 0; row < num_rows; row++)
		{
			CHECK_FOR_INTERRUPTS();
			values[1] = read_row(&reader, row);
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(previous);
}

static void
put_difference(ReturnSetInfo *result, const VersionedTable *table, int64 from, int64 to)
{
	cl_snapshot *before = version_align(table, version_open_snapshot(table, from));
	cl_snapshot *after = version_align(table, version_open_snapshot(table, to));
	cl_snapshot **deleted = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	cl_snapshot **inserted = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	int *fields = palloc(RelationGetNumberOfAttributes(table->relation) * sizeof(int));
	int num_fields = list_fields(table->relation, version_make_source(table, after), fields);

	lake_check(cl_snapshot_difference(before, after, fields, num_fields, deleted, inserted));
	put_rows(result, "delete", table, *deleted);
	put_rows(result, "insert", table, *inserted);
}

static Oid
table_of_row_type(Oid type)
{
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("type %s is not the row type of a lake table", format_type_be(type)),
		        errhint("Name the table as in NULL::sales."));
	return relid;
}

Datum
carbonlake_changes(PG_FUNCTION_ARGS)
{
	const NullableDatum *arguments = fcinfo->args;
	Oid relid = table_of_row_type(get_fn_expr_argtype(fcinfo->flinfo, ARGUMENT_TABLE));
	VersionedTable table;
	int64 from;
	int64 to;

	access_check_reads_all(relid);
	InitMaterializedSRF(fcinfo, 0);
	table = version_open_table(relation_open(relid, AccessShareLock));
	from = version_resolve(
	    &table, version_request(arguments[ARGUMENT_FROM_VERSION], arguments[ARGUMENT_FROM_TIME]));
	to = table.version;
	if (!PG_ARGISNULL(ARGUMENT_TO_VERSION) || !PG_ARGISNULL(ARGUMENT_TO_TIME))
		to = version_resolve(
		    &table, version_request(arguments[ARGUMENT_TO_VERSION], arguments[ARGUMENT_TO_TIME]));
	if (from > to)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot list changes from version " INT64_FORMAT
		               " to the earlier version " INT64_FORMAT,
		               from, to));
	put_difference((ReturnSetInfo *) fcinfo->resultinfo, &table, from, to);
	relation_close(table.relation, NoLock);
	return (Datum) 0;
}
