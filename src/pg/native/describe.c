/* The rows of the view carbonlake.tables. It locks no table, and so waits for none. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/foreign/foreign.h"
#include "pg/compat.h"
#include "pg/history/access.h"
#include "pg/lake.h"
#include "pg/native/catalog.h"
#include "pg/stream/stream.h"

enum
{
	LOCATION,
	VERSION,
	NUM_ROWS,
	NUM_FILES,
	SIZE_BYTES,
	TAIL_ROWS,
	NUM_COLUMNS
};

typedef struct Description
{
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
} Description;

static void
set_column(Description *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_totals(Description *row, const cl_snapshot_info *info)
{
	if (info->version >= 0)
		set_column(row, VERSION, Int64GetDatum(info->version));
	if (info->num_rows_exact)
		set_column(row, NUM_ROWS, Int64GetDatum(info->num_rows));
	set_column(row, NUM_FILES, Int64GetDatum(info->num_files));
	set_column(row, SIZE_BYTES, Int64GetDatum(info->size_bytes));
}

static bool
has_any_privilege(Oid relid)
{
	bool missing = false;

	if (pg_class_aclcheck_ext(relid, GetUserId(), ACL_ALL_RIGHTS_RELATION, &missing) == ACLCHECK_OK)
		return true;
	return !missing && pg_attribute_aclcheck_all(relid, GetUserId(), ACL_ALL_RIGHTS_COLUMN,
	                                             ACLMASK_ANY) == ACLCHECK_OK;
}

static bool
describe_native(Oid relid, Description *row)
{
	const NativeTable *table = catalog_find_table(relid);
	NativeVersion visible;
	int64 tail_rows;

	if (table == NULL)
		return false;

	/* A template's clone has no files. */
	if (table->owner.database != MyDatabaseId)
		return true;
	visible = catalog_find_version(table, GetActiveSnapshot(), NULL);
	set_column(row, LOCATION, CStringGetTextDatum(lake_from_utf8(table->address)));
	tail_rows = stream_backlog(relid, GetActiveSnapshot()).num_rows;
	set_column(row, TAIL_ROWS, Int64GetDatum(tail_rows));
	set_totals(row, &(cl_snapshot_info){.version = visible.version,
	                                    .num_rows = visible.num_rows + tail_rows,
	                                    .num_rows_exact = true,
	                                    .num_files = visible.num_files,
	                                    .size_bytes = visible.size_bytes});
	return true;
}

/* A table that cannot be opened has only its location. A query on it tells why. */
static bool
describe_foreign(Oid relid, Description *row)
{
	const ForeignTable *table = GetForeignTable(relid);
	const char *wrapper = GetForeignDataWrapper(GetForeignServer(table->serverid)->fdwid)->fdwname;
	cl_snapshot **snapshot = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	cl_snapshot_info info;
	TableAddress address;

	if (strcmp(wrapper, "carbonlake") != 0)
		return false;
	address = foreign_address(relid);
	set_column(row, LOCATION, CStringGetTextDatum(address.location));
	if (cl_snapshot_open(address.key, address.version, snapshot) == CL_OK &&
	    cl_snapshot_describe(*snapshot, &info) == CL_OK)
		set_totals(row, &info);
	CHECK_FOR_INTERRUPTS();
	return true;
}

static bool
describe(Oid relid, Description *row)
{
	bool may_count;

	if (!has_any_privilege(relid))
		return false;
	may_count =
	    object_ownercheck(RelationRelationId, relid, GetUserId()) || access_reads_all(relid);
	if (get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE
	        ? !describe_foreign(relid, row)
	        : !catalog_is_native(relid) || !describe_native(relid, row))
		return false;

	/* Totals tell of rows that the user may not read. */
	for (int column = NUM_ROWS; column < NUM_COLUMNS && !may_count; column++)
		row->nulls[column] = true;
	return true;
}

PG_FUNCTION_INFO_V1(carbonlake_describe);

Datum
carbonlake_describe(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Description row = {0};

	InitMaterializedSRF(fcinfo, 0);
	memset(row.nulls, true, sizeof(row.nulls));
	if (describe(PG_GETARG_OID(0), &row))
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
	return (Datum) 0;
}
