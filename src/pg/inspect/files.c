/* carbonlake.files() and verify(), for either kind of table. */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/inspect/table.h"
#include "pg/lake.h"

PG_FUNCTION_INFO_V1(carbonlake_files);
PG_FUNCTION_INFO_V1(carbonlake_verify);

typedef struct Inspection
{
	const ReturnSetInfo *result;
	LakeSource *source;
	const char **column_names; /* By field, quoted if need be. */
} Inspection;

/* Adds the result's rows for one file. */
typedef void (*FileInspector)(const Inspection *inspection, int64 index);

static const char **
name_columns(Relation relation, const LakeSource *source)
{
	const char **names = palloc(source->schema->num_fields * sizeof(char *));

	for (int field = 0; field < source->schema->num_fields; field++)
		names[field] = quote_identifier(inspect_name(relation, source, field));
	return names;
}

static void
inspect_files(FunctionCallInfo fcinfo, FileInspector inspect)
{
	MemoryContext per_file =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake file", ALLOCSET_SMALL_SIZES);
	Inspection inspection = {(ReturnSetInfo *) fcinfo->resultinfo};
	Relation relation;
	int64 num_files;

	inspection.source = inspect_open(PG_GETARG_OID(0), &relation);
	InitMaterializedSRF(fcinfo, 0);
	inspection.column_names = name_columns(relation, inspection.source);
	num_files = cl_source_num_files(inspection.source->source);
	for (int64 index = 0; index < num_files; index++)
	{
		MemoryContext previous = MemoryContextSwitchTo(per_file);

		CHECK_FOR_INTERRUPTS();
		inspect(&inspection, index);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(per_file);
	}
	relation_close(relation, NoLock);
}

/* As the table's options spell them. */
static Datum
column_lists(const Inspection *inspection, const cl_field_list *lists, int num_lists)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int list = 0; list < num_lists; list++)
	{
		for (int i = 0; i < lists[list].count; i++)
		{
			if (text.len > 0)
				appendStringInfoString(&text, i > 0 ? ", " : "; ");
			appendStringInfoString(&text, inspection->column_names[lists[list].fields[i]]);
		}
	}
	return CStringGetTextDatum(text.data);
}

static void
put_details(const Inspection *inspection, const cl_file_details *file)
{
	Datum values[] = {CStringGetTextDatum(lake_printable(file->path)),
	                  Int64GetDatum(file->size_bytes),
	                  Int64GetDatum(file->num_rows),
	                  Int64GetDatum(file->num_deleted_rows),
	                  Int32GetDatum(file->num_blocklets),
	                  column_lists(inspection, &file->sort_columns, 1),
	                  column_lists(inspection, &file->inverted_indexes, 1),
	                  column_lists(inspection, &file->key_indexes, 1),
	                  column_lists(inspection, file->column_groups, file->num_column_groups),
	                  Int64GetDatum(file->index_bytes),
	                  Int64GetDatum(file->column_group_bytes)};
	bool nulls[lengthof(values)] = {0};

	tuplestore_putvalues(inspection->result->setResult, inspection->result->setDesc, values, nulls);
}

static void
describe_file(const Inspection *inspection, int64 index)
{
	cl_file_details file;

	lake_check(cl_source_describe_file(inspection->source->source, index, &file));
	put_details(inspection, &file);
}

static void
verify_file(const Inspection *inspection, int64 index)
{
	cl_file_faults file;

	lake_check(cl_source_verify_file(inspection->source->source, index, &file));
	for (int i = 0; i < file.num_faults; i++)
	{
		Datum values[] = {CStringGetTextDatum(lake_printable(file.path ? file.path : "")),
		                  CStringGetTextDatum(lake_printable(file.faults[i]))};
		bool nulls[] = {file.path == NULL, false};

		tuplestore_putvalues(inspection->result->setResult, inspection->result->setDesc, values,
		                     nulls);
	}
}

Datum
carbonlake_files(PG_FUNCTION_ARGS)
{
	inspect_files(fcinfo, describe_file);
	return (Datum) 0;
}

Datum
carbonlake_verify(PG_FUNCTION_ARGS)
{
	cl_clear_cache();
	inspect_files(fcinfo, verify_file);
	return (Datum) 0;
}
