/*
 * Option "create": makes the Delta table under a new foreign table. Version 0 waits in memory until
 * the transaction commits, so a rollback leaves no table.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/native/location.h"
#include "pg/types/types.h"

/* The fields have the names that the columns' options give them. */
static const cl_schema *
declared_schema(Relation relation)
{
	cl_schema *schema = lake_schema_from_tupdesc(RelationGetDescr(relation));
	cl_field *fields = unconstify(cl_field *, schema->fields);

	if (schema->num_fields == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("lake table \"%s\" must have at least one column",
		               RelationGetRelationName(relation)));

	/* A new table has no dropped columns. */
	for (int i = 0; i < schema->num_fields; i++)
		fields[i].name = lake_to_utf8(data_column_name(relation, (AttrNumber) (i + 1)));
	return schema;
}

void
create_if_missing(Relation relation)
{
	TableAddress address = table_address(relation);
	cl_change_request request = {0};
	cl_field_list partitions;
	bool exists;

	lake_check(cl_log_exists(address.key, &exists));
	if (exists || target_find(address) != NULL)
		return;
	location_check_vacant(address.key);

	request.schema = declared_schema(relation);
	partitions = table_write_options(relation, request.schema).partition_columns;
	request.num_partition_fields = partitions.count;
	request.partition_fields = partitions.fields;
	target_begin_with(relation, &request);
}
