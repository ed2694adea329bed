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
#include "pg/native/tid.h"
#include "pg/types/types.h"

/* A guess at the encoded size of a pending value. */
#define PENDING_VALUE_BYTES 4

typedef struct NativeSource
{
	LakeSource base;
	TidMaker tids;
} NativeSource;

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
source_newest_schema(Relation relation, const NativeTable *table)
{
	int64 newest = catalog_find_version(table, SnapshotSelf, NULL).version;

	if (newest == NO_VERSION)
		return lake_schema_from_tupdesc(RelationGetDescr(relation));
	return cl_snapshot_schema(log_open_snapshot(table, newest));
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

static void
row_tid(LakeSource *source, int64 row_id, ItemPointer tid)
{
	tid_from_row_id(&((NativeSource *) source)->tids, row_id, tid);
}

LakeSource *
source_open_version(Relation relation, const NativeTable *table, int64 version)
{
	NativeSource *source = palloc0(sizeof(NativeSource));
	cl_snapshot *snapshot = log_open_snapshot(table, version);
	const cl_schema *schema =
	    snapshot ? cl_snapshot_schema(snapshot) : source_newest_schema(relation, table);
	cl_source **core = LAKE_OWNER(cl_source, CurrentMemoryContext);

	lake_check(cl_source_create(snapshot, schema, core));
	source->base.source = *core;
	source->base.schema = schema;
	source->base.fields = source_map_fields(relation, schema);
	source->base.row_tid = row_tid;
	source->tids =
	    (TidMaker){.relid = table->relid, .version = version, .snapshot = snapshot, .slot = -1};
	return &source->base;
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
	const TableChanges *changes = changes_find(RelationGetRelid(relation));
	const NativeTable *table = source_table(relation);
	int64 version = visible_version(relation, table, snapshot);
	LakeSource *source;

	log_catch_up(table, version);
	source =
	    source_open_version(relation, table, changes_truncated(changes) ? NO_VERSION : version);
	if (changes_rows(changes) != NULL)
		pending_add_to_source(changes_rows(changes), snapshot, source->source);
	pgstat_count_heap_scan(relation);
	return source;
}

/* Reads only the catalog, so that VACUUM and planning work even on a table that cannot be read. */
LakeSize
native_size(Relation relation)
{
	const TableChanges *changes = changes_find(RelationGetRelid(relation));
	const NativeTable *table = catalog_find_table(RelationGetRelid(relation));
	LakeSize size = {0};

	if (table != NULL && !changes_truncated(changes))
	{
		NativeVersion newest = catalog_find_version(table, SnapshotSelf, NULL);

		size.rows = (double) newest.num_rows;
		size.size_bytes = (double) newest.size_bytes;
	}
	if (changes_rows(changes) != NULL)
	{
		double rows = (double) pending_count(changes_rows(changes));

		size.rows += rows;
		size.size_bytes += rows * RelationGetNumberOfAttributes(relation) * PENDING_VALUE_BYTES;
	}
	return size;
}
