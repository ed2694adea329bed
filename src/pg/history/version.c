#include "postgres.h"

#include "catalog/pg_class.h"
#include "common/int.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/foreign/foreign.h"
#include "pg/history/version.h"
#include "pg/lake.h"
#include "pg/native/log.h"
#include "pg/native/source.h"
#include "pg/types/types.h"
#include "pg/write/writes.h"

VersionRequest
version_request(NullableDatum version, NullableDatum time)
{
	if (version.isnull == time.isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("either a version or a time must be given, and not both"));
	if (version.isnull)
		return (VersionRequest){.by_time = true, .time = DatumGetTimestampTz(time.value)};
	return (VersionRequest){.version = DatumGetInt64(version.value)};
}

void
version_check_table(Relation relation)
{
	if (native_is_table(relation) || foreign_is_table(relation))
		return;
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
	        errmsg("\"%s\" is not a lake table", RelationGetRelationName(relation)),
	        relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
	            ? errhint("Each of its partitions that is a lake table has versions of its own.")
	            : 0);
}

static int64
snapshot_version(const cl_snapshot *snapshot)
{
	cl_snapshot_info info;

	lake_check(cl_snapshot_describe(snapshot, &info));
	return info.version;
}

VersionedTable
version_open_table(Relation relation)
{
	VersionedTable table = {.relation = relation};

	version_check_table(relation);
	if (native_is_table(relation))
	{
		table.native = source_table(relation);
		table.version = catalog_find_version(table.native, GetActiveSnapshot(), NULL).version;
		log_catch_up(table.native, table.version);
		table.current = source_open_snapshot(relation, table.native, table.version);
		return table;
	}
	table.current = open_statement_snapshot(table_address(relation));
	table.version = snapshot_version(table.current);
	if (table.version < 0)
		ereport(
		    ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		    errmsg("foreign table \"%s\" is not a Delta table", RelationGetRelationName(relation)),
		    errdetail("Plain Parquet has no versions."),
		    errhint("carbonlake.convert() makes a Delta table of a folder."));
	return table;
}

cl_history *
version_open_history(const VersionedTable *table)
{
	cl_history **history = LAKE_OWNER(cl_history, CurrentMemoryContext);
	const cl_bytes *actions =
	    table->native != NULL ? catalog_read_commits(table->native, table->version, 1) : NULL;

	lake_check(cl_history_open(table->current, actions, history));
	return *history;
}

int64
version_resolve(const VersionedTable *table, VersionRequest request)
{
	const char *name = RelationGetRelationName(table->relation);
	int64 version = request.version;
	int64 micros;

	if (table->current == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("lake table \"%s\" has no version yet", name),
		        errdetail("This transaction does not see the commit that creates it."));
	if (request.by_time)
	{
		if (pg_add_s64_overflow(request.time, EPOCH_SHIFT_MICROS, &micros))
			micros = PG_INT64_MAX;
		lake_check(cl_history_find(version_open_history(table), micros, &version));
	}
	if (version < 0 || version > table->version)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("lake table \"%s\" has no version " INT64_FORMAT, name, version),
		        errdetail("The newest version is " INT64_FORMAT ".", table->version));
	return version;
}

cl_snapshot *
version_open_snapshot(const VersionedTable *table, int64 version)
{
	TableAddress address;

	if (table->native != NULL)
		return log_open_snapshot(table->native, version);
	if (version == table->version)
		return table->current;
	address = table_address(table->relation);
	address.version = version;
	return open_snapshot(address);
}

cl_snapshot *
version_align(const VersionedTable *table, const cl_snapshot *past)
{
	cl_snapshot **aligned = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);

	lake_check(cl_snapshot_check_not_vacuumed(past, table->current));
	lake_check(cl_snapshot_align(past, table->current, aligned));
	return *aligned;
}

LakeSource *
version_make_source(const VersionedTable *table, cl_snapshot *snapshot)
{
	const cl_schema *schema = cl_snapshot_schema(snapshot);
	LakeSource *source =
	    writes_open_source(NULL, table->relation, snapshot, schema, GetActiveSnapshot());

	if (table->native != NULL)
		source->fields = source_map_fields(table->relation, schema);
	else
	{
		const LakeSource *today = foreign_open_source(table->relation);

		source->fields = today->fields;
		source->missing = today->missing;
		source->row_tid = NULL;
	}
	return source;
}

LakeSource *
version_open_source(Relation relation, VersionRequest request)
{
	VersionedTable table = version_open_table(relation);
	cl_snapshot *past = version_open_snapshot(&table, version_resolve(&table, request));

	return version_make_source(&table, version_align(&table, past));
}
