/* Opens a foreign table for the scan, matching its columns to those of the data. */
#include "postgres.h"

#include "utils/rel.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/types/types.h"

int
find_attribute_field(Relation relation, AttrNumber attnum, const cl_schema *schema)
{
	const char *name = data_column_name(relation, attnum);
	int field = lake_find_field(schema->fields, schema->num_fields, name, attnum - 1);

	if (field == FIELD_AMBIGUOUS)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
		        errmsg("column \"%s\" of foreign table \"%s\" is ambiguous", name,
		               RelationGetRelationName(relation)),
		        errdetail("Several columns of the data differ from that name in case alone."),
		        errhint("Spell the name as the data does, in double quotes."));
	return field;
}

static void
report_missing(Relation relation, AttrNumber attnum)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
	        errmsg("column \"%s\" of foreign table \"%s\" is not in its data",
	               data_column_name(relation, attnum), RelationGetRelationName(relation)),
	        errdetail("The data is at \"%s\".", table_address(relation).location),
	        errhint("Correct the name, or call carbonlake.refresh() if the data's schema has "
	                "changed."));
}

static int *
match_columns(Relation relation, const cl_schema *schema)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	int *fields = palloc(descriptor->natts * sizeof(int));

	for (int i = 0; i < descriptor->natts; i++)
		fields[i] = TupleDescAttr(descriptor, i)->attisdropped
		                ? FIELD_MISSING
		                : find_attribute_field(relation, i + 1, schema);
	return fields;
}

void
check_declared_columns(Relation relation)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	const cl_schema *schema = cl_snapshot_schema(open_snapshot(table_address(relation)));
	const int *fields = match_columns(relation, schema);

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		cl_type read_as;

		if (fields[i] >= 0)
			datum_reader_create(NameStr(attribute->attname), &schema->fields[fields[i]],
			                    attribute->atttypid, attribute->atttypmod, &read_as);
		else if (!attribute->attisdropped)
			report_missing(relation, i + 1);
	}
}

LakeSource *
foreign_open_source(Relation relation)
{
	cl_snapshot *snapshot = open_statement_snapshot(table_address(relation));
	cl_source **handle = LAKE_OWNER(cl_source, CurrentMemoryContext);
	LakeSource *source = palloc0(sizeof(LakeSource));

	source->schema = cl_snapshot_schema(snapshot);
	source->fields = match_columns(relation, source->schema);
	source->missing = report_missing;
	lake_check(cl_source_create(snapshot, source->schema, handle));
	source->source = *handle;
	return source;
}

LakeSize
foreign_size(Relation relation)
{
	cl_snapshot_info info;

	lake_check(cl_snapshot_describe(open_snapshot(table_address(relation)), &info));
	return (LakeSize){.rows = (double) info.num_rows, .size_bytes = (double) info.size_bytes};
}
