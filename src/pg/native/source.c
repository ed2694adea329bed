#include "postgres.h"

#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/source.h"
#include "pg/types/types.h"

/* A guess at the encoded size of a pending value. */
#define PENDING_VALUE_BYTES 4

NativeTable *
source_table(Relation relation)
{
	NativeTable *table = catalog_find_table(RelationGetRelid(relation));

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("lake table \"%s\" is not in carbonlake.native_tables",
		               RelationGetRelationName(relation)));
	location_check_not_cloned(table);
	return table;
}

const cl_schema *
source_schema(Relation relation, const cl_snapshot *snapshot)
{
	if (snapshot != NULL)
		return cl_snapshot_schema(snapshot);
	return lake_schema_from_tupdesc(CreateTupleDescCopyConstr(RelationGetDescr(relation)));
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

LakeSource *
native_open_version(Relation relation, int64 version)
{
	LakeSource *source = palloc0(sizeof(LakeSource));
	const cl_snapshot *snapshot = log_open_snapshot(source_table(relation), version);
	cl_source **core = LAKE_OWNER(cl_source, CurrentMemoryContext);

	source->schema = source_schema(relation, snapshot);
	source->fields = source_map_fields(relation, source->schema);
	lake_check(cl_source_create(snapshot, source->schema, core));
	source->source = *core;
	source->snapshot = snapshot;
	return source;
}

static int64
visible_version(Relation relation, const NativeTable *table, Snapshot snapshot)
{
	if (snapshot == NULL || !IsMVCCSnapshot(snapshot))
		return catalog_find_version(table, SnapshotSelf, NULL).version;
	PredicateLockRelation(relation, snapshot);
	return catalog_find_version(table, snapshot, relation).version;
}

LakeSource *
native_open_source(Relation relation, Snapshot snapshot)
{
	const NativeTable *table = source_table(relation);
	int64 version = visible_version(relation, table, snapshot);
	cl_snapshot *committed;
	const cl_schema *schema;
	LakeSource *source;

	log_catch_up(table, version);
	committed = log_open_snapshot(table, version);
	schema = source_schema(relation, committed != NULL ? committed : log_open_newest(table));
	source = writes_open_source(changes_writes(relation), relation, committed, schema, snapshot);
	source->fields = source_map_fields(relation, schema);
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
	}
	return (LakeSize){.rows = (double) Max(committed.num_rows - counts.deleted, 0) + pending_rows,
	                  .size_bytes = (double) committed.size_bytes +
	                                pending_rows * RelationGetNumberOfAttributes(relation) *
	                                    PENDING_VALUE_BYTES};
}
