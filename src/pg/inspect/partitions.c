/* carbonlake.partitions() */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "carbonlake/partitions.h"
#include "pg/inspect/table.h"
#include "pg/lake.h"
#include "pg/types/types.h"

PG_FUNCTION_INFO_V1(carbonlake_partitions);

typedef struct PartitionColumn
{
	const char *name;
	Oid type; /* Not a domain. */
	const DatumReader *reader;
} PartitionColumn;

/* One partition, spelled in two ways. */
typedef struct Spelling
{
	StringInfoData json;
	StringInfoData predicate;
} Spelling;

static PartitionColumn
describe_column(Relation relation, const LakeSource *source, int field)
{
	Form_pg_attribute attribute = inspect_attribute(relation, source, field);
	const cl_field *stored = &source->schema->fields[field];
	const char *name = inspect_name(relation, source, field);
	Oid type = attribute != NULL ? attribute->atttypid : InvalidOid;
	int32 typmod = attribute != NULL ? attribute->atttypmod : -1;
	cl_type read_as;

	/* The values come as they are stored, so a column that widens them is passed over. */
	if (attribute == NULL ||
	    (lake_exact_type(type, typmod, &read_as) &&
	     (read_as.id != stored->type.id || read_as.scale != stored->type.scale ||
	      cl_type_kind(&read_as) != cl_type_kind(&stored->type))))
		lake_infer_type(stored, &type, &typmod);
	return (PartitionColumn){name, getBaseType(type),
	                         datum_reader_create(name, stored, type, typmod, &read_as)};
}

/* Dates and times are in ISO 8601, which every DateStyle reads. */
static const char *
value_text(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return JsonEncodeDateTime(NULL, value, type, NULL);
	if (type == BOOLOID)
		return DatumGetBool(value) ? "true" : "false";
	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

static bool
is_json_literal(Oid type, const char *text)
{
	bool number = type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
	              type == FLOAT8OID || type == NUMERICOID;

	return type == BOOLOID || (number && IsValidJsonNumber(text, (int) strlen(text)));
}

static void
spell_value(Spelling *spelling, const PartitionColumn *column, const cl_value *value)
{
	const bool first = spelling->json.len == 0;
	const char *text =
	    value->is_null ? "null" : value_text(column->type, datum_read(column->reader, value));

	appendStringInfoString(&spelling->json, first ? "" : ",");
	escape_json(&spelling->json, column->name);
	appendStringInfoChar(&spelling->json, ':');
	if (value->is_null || is_json_literal(column->type, text))
		appendStringInfoString(&spelling->json, text);
	else
		escape_json(&spelling->json, text);
	appendStringInfo(&spelling->predicate, "%s%s %s", first ? "" : " AND ",
	                 quote_identifier(column->name),
	                 value->is_null ? "IS NULL" : psprintf("= %s", quote_literal_cstr(text)));
}

static void
put_partition(const ReturnSetInfo *result, const PartitionColumn *columns, int num_columns,
              const cl_partition *partition)
{
	Datum values[] = {0,
	                  0,
	                  Int64GetDatum(partition->num_files),
	                  Int64GetDatum(partition->num_rows),
	                  Int64GetDatum(partition->num_deleted_rows),
	                  Int64GetDatum(partition->size_bytes)};
	bool nulls[lengthof(values)] = {0};
	Spelling spelling;

	initStringInfo(&spelling.json);
	initStringInfo(&spelling.predicate);
	for (int i = 0; i < num_columns; i++)
		spell_value(&spelling, &columns[i], &partition->values[i]);
	values[0] =
	    DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("{%s}", spelling.json.data)));
	values[1] = CStringGetTextDatum(num_columns > 0 ? spelling.predicate.data : "true");
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
carbonlake_partitions(PG_FUNCTION_ARGS)
{
	MemoryContext per_row =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake partition", ALLOCSET_SMALL_SIZES);
	cl_partitions **partitions = LAKE_OWNER(cl_partitions, CurrentMemoryContext);
	Relation relation;
	const LakeSource *source = inspect_open(PG_GETARG_OID(0), &relation);
	PartitionColumn *columns;
	cl_partition partition;
	cl_field_list fields;

	InitMaterializedSRF(fcinfo, 0);
	lake_check(cl_source_partitions(source->source, partitions, &fields));
	columns = palloc(fields.count * sizeof(PartitionColumn));
	for (int i = 0; i < fields.count; i++)
		columns[i] = describe_column(relation, source, fields.fields[i]);
	while (cl_partitions_next(*partitions, &partition))
	{
		MemoryContext previous = MemoryContextSwitchTo(per_row);

		CHECK_FOR_INTERRUPTS();
		put_partition((ReturnSetInfo *) fcinfo->resultinfo, columns, fields.count, &partition);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(per_row);
	}
	relation_close(relation, NoLock);
	return (Datum) 0;
}
