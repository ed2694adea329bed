/* Opens a foreign table for the scan, matching its columns to those of the data. */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/foreign/target.h"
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

int *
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

static int *
match_readable_columns(Relation relation, const cl_schema *schema)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	int *fields = match_columns(relation, schema);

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
	return fields;
}

int *
match_written_columns(Relation relation, const cl_schema *schema)
{
	int *fields = match_readable_columns(relation, schema);
	Bitmapset *taken = NULL;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		if (fields[i] < 0)
			continue;
		if (bms_is_member(fields[i], taken))
			ereport(
			    ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			    errmsg("cannot write to foreign table \"%s\"", RelationGetRelationName(relation)),
			    errdetail("Several of its columns stand for column \"%s\" of the data.",
			              data_column_name(relation, i + 1)));
		taken = bms_add_member(taken, fields[i]);
	}
	return fields;
}

static void
check_partitioning(const cl_snapshot *snapshot, cl_field_list declared)
{
	cl_write_rules rules;

	lake_check(cl_snapshot_write_rules(snapshot, false, &rules));
	if (rules.num_partition_fields != declared.count ||
	    memcmp(rules.partition_fields, declared.fields, declared.count * sizeof(int)) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"partition_by\" differs from the partitioning of the data"),
		        errhint("Omit the option: an existing Delta table keeps its partition columns."));
}

void
check_declared_columns(Relation relation)
{
	const cl_snapshot *snapshot = open_snapshot(table_address(relation));
	const cl_schema *schema = cl_snapshot_schema(snapshot);
	cl_field_list partitions;

	(void) match_readable_columns(relation, schema);
	partitions = table_write_options(relation, schema).partition_columns;
	if (partitions.count > 0)
		check_partitioning(snapshot, partitions);
}

LakeSource *
foreign_open_source(Relation relation)
{
	TableAddress address = table_address(relation);
	cl_snapshot *snapshot = open_statement_snapshot(address);
	const cl_schema *schema = cl_snapshot_schema(snapshot);
	const Target *target = target_find(address);
	TableWrites *writes = target != NULL ? target->writes : NULL;
	LakeSource *source;

	if (writes != NULL)
		target_check_suits(target, snapshot);
	source = writes_open_source(writes, relation, snapshot, schema,
	                            ActiveSnapshotSet() ? GetActiveSnapshot() : NULL);
	source->fields = match_columns(relation, schema);
	source->missing = report_missing;
	return source;
}

LakeSize
foreign_size(Relation relation)
{
	TableAddress address = table_address(relation);
	const Target *target = target_find(address);
	WriteCounts counts = writes_count(target != NULL ? target->writes : NULL);
	const cl_snapshot *snapshot =
	    counts.replaced ? counts.restored : open_planning_snapshot(address);
	cl_snapshot_info info = {0};

	if (snapshot != NULL)
		lake_check(cl_snapshot_describe(snapshot, &info));
	return (LakeSize){
	    .rows = Max((double) info.num_rows + (double) (counts.inserted - counts.deleted), 0),
	    .size_bytes = (double) info.size_bytes};
}
