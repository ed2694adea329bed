#include "postgres.h"

#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "carbonlake/columns.h"
#include "carbonlake/history.h"
#include "pg/lake.h"
#include "pg/native/alter.h"
#include "pg/native/changes.h"
#include "pg/native/commit.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/source.h"
#include "pg/native/temporary.h"
#include "pg/stream/stream.h"

/* A guess at the encoded size of a pending value. */
#define PENDING_VALUE_BYTES 4

#define PURGED_PROPERTY "carbonlake.purgedVersion"

NativeTable *
source_table(Relation relation)
{
	NativeTable *table = catalog_find_table(RelationGetRelid(relation));

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("lake table \"%s\" is not in carbonlake.native_tables",
		               RelationGetRelationName(relation)));
	location_check_not_cloned(table);
	temporary_check_ours(relation);
	return table;
}

const cl_schema *
source_schema(Relation relation, const cl_snapshot *snapshot)
{
	const TableShape *shape;

	alter_settle(relation);
	shape = changes_shape(RelationGetRelid(relation));
	if (shape == NULL && snapshot != NULL)
		return cl_snapshot_schema(snapshot);
	return changes_schema(changes_open(relation));
}

int *
source_map_fields(Relation relation, const cl_schema *schema)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	int *fields = palloc(descriptor->natts * sizeof(int));
	bool same = true;
	int field = 0;

	for (int i = 0; i < descriptor->natts && same; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		fields[i] = attribute->attisdropped ? -1 : field++;
		same = fields[i] < 0 || (fields[i] < schema->num_fields &&
		                         strcmp(schema->fields[fields[i]].name,
		                                lake_to_utf8(NameStr(attribute->attname))) == 0);
	}
	if (!same || field != schema->num_fields)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the columns of lake table \"%s\" differ from those of its Delta schema",
		               RelationGetRelationName(relation)));
	return fields;
}

bool
source_had_column(const cl_snapshot *past, const cl_field *field)
{
	const cl_schema *schema = cl_snapshot_schema(past);

	for (int i = 0; i < schema->num_fields; i++)
	{
		if (strcmp(schema->fields[i].physical_name, field->physical_name) == 0)
			return true;
	}
	return false;
}

static void
report_altered(Relation relation, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
	        errmsg("could not serialize access due to concurrent ALTER TABLE of \"%s\"",
	               RelationGetRelationName(relation)),
	        errdetail_internal("%s", detail), errhint("Run the transaction again."));
}

/* Old files show NULL in an added column, where a heap would show its default. */
static void
check_added_columns(Relation relation, const cl_snapshot *past, const cl_schema *schema)
{
	const int *fields = source_map_fields(relation, schema);

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		if (fields[i] < 0 || source_had_column(past, &schema->fields[fields[i]]))
			continue;
		if (attribute->atthasmissing || attribute->atthasdef || attribute->attnotnull ||
		    get_typdefault(attribute->atttypid) != NULL)
			report_altered(relation, psprintf("Column \"%s\" has been added, with values.",
			                                  NameStr(attribute->attname)));
	}
}

static cl_snapshot *
in_present_columns(Relation relation, cl_snapshot *past, const cl_snapshot *present)
{
	cl_snapshot **aligned;
	cl_status status;

	if (cl_snapshot_same_columns(past, present))
		return past;
	check_added_columns(relation, past, cl_snapshot_schema(present));
	aligned = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	status = cl_snapshot_align(past, present, aligned);
	if (status == CL_TYPE_MISMATCH)
		report_altered(relation, psprintf("The snapshot is too old: %s.",
		                                  lake_printable(cl_last_error()->message)));
	lake_check(status);
	return *aligned;
}

cl_snapshot *
source_open_snapshot(Relation relation, const NativeTable *table, int64 version)
{
	const int64 newest = catalog_find_version(table, SnapshotSelf, NULL).version;
	const TableShape *shape;
	cl_snapshot *present;

	alter_settle(relation);
	shape = changes_shape(RelationGetRelid(relation));
	present = shape != NULL ? shape->snapshot : log_open_snapshot(table, newest);
	if (version == newest)
		return present;
	if (version != NO_VERSION)
		return in_present_columns(relation, log_open_snapshot(table, version), present);
	if (cl_snapshot_property(present, CONVERTED_PROPERTY) != NULL)
		report_altered(relation, "It has become a lake table.");
	return NULL;
}

static int64
visible_version(Relation relation, const NativeTable *table, Snapshot snapshot)
{
	if (snapshot == NULL || !IsMVCCSnapshot(snapshot))
		return catalog_find_version(table, SnapshotSelf, NULL).version;
	PredicateLockRelation(relation, snapshot);
	return catalog_find_version(table, snapshot, relation).version;
}

/* A query that names no version must not be told that one is gone: a new snapshot helps it. */
static void
check_not_purged(Relation relation, const NativeTable *table, int64 version)
{
	const int64 newest = catalog_find_version(table, SnapshotSelf, NULL).version;
	const char *purged;

	if (version == NO_VERSION || version == newest)
		return;
	purged = cl_snapshot_property(log_open_snapshot(table, newest), PURGED_PROPERTY);
	if (purged != NULL && version < strtoi64(purged, NULL, 10))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not serialize access due to concurrent purge of \"%s\"",
		               RelationGetRelationName(relation)),
		        errdetail("The rows that this snapshot sees are no longer available."),
		        errhint("Run the transaction again."));
}

static void
refuse_new_column(Relation relation, AttrNumber attnum)
{
	alter_settle(relation);
	elog(ERROR, "lake table \"%s\" has no column %d", RelationGetRelationName(relation), attnum);
}

/* A rewrite reads the newest rows, into a slot that has the old columns. */
static LakeSource *
open_for_rewrite(Relation relation, TupleDesc before)
{
	TableChanges *changes = changes_open_unsettled(relation);
	LakeSource *source = writes_open_source(changes->writes, relation, changes_newest(changes),
	                                        changes_schema(changes), NULL);

	source->fields = shape_number_fields(before, RelationGetNumberOfAttributes(relation));
	source->missing = refuse_new_column;
	source->row_tid = NULL;
	return source;
}

LakeSource *
native_open_source(Relation relation, Snapshot snapshot)
{
	TupleDesc before = alter_old_columns(RelationGetRelid(relation));
	const NativeTable *table;
	cl_snapshot *committed = NULL;
	const cl_schema *schema;
	LakeSource *source;
	int64 version;

	if (before != NULL)
		return open_for_rewrite(relation, before);
	alter_settle(relation);
	table = source_table(relation);
	version = visible_version(relation, table, snapshot);
	log_catch_up(table, version);
	if (!writes_count(changes_writes(relation)).replaced)
	{
		check_not_purged(relation, table, version);
		committed = source_open_snapshot(relation, table, version);
	}
	schema = source_schema(relation, committed != NULL ? committed : log_open_newest(table));
	source = writes_open_source(changes_writes(relation), relation, committed, schema, snapshot);
	source->fields = source_map_fields(relation, schema);
	stream_add_to_source(relation, table, snapshot, source);
	pgstat_count_heap_scan(relation);
	return source;
}

/* Reads only the catalog, so that VACUUM and planning work even on a table that cannot be read. */
LakeSize
native_size(Relation relation)
{
	const NativeTable *table = catalog_find_table(RelationGetRelid(relation));
	WriteCounts counts = writes_count(changes_writes(relation));
	double pending_rows = (double) counts.inserted;
	cl_snapshot_info committed = {0};

	if (counts.restored != NULL)
		lake_check(cl_snapshot_describe(counts.restored, &committed));
	else if (table != NULL && !counts.replaced)
	{
		NativeVersion newest = catalog_find_version(table, SnapshotSelf, NULL);

		committed.num_rows = newest.num_rows;
		committed.size_bytes = newest.size_bytes;
		pending_rows += (double) stream_backlog_of(table, NULL).num_rows;
	}
	return (LakeSize){.rows = (double) Max(committed.num_rows - counts.deleted, 0) + pending_rows,
	                  .size_bytes = (double) committed.size_bytes +
	                                pending_rows * RelationGetNumberOfAttributes(relation) *
	                                    PENDING_VALUE_BYTES};
}
