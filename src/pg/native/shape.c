#include "postgres.h"

#include "utils/rel.h"

#include "carbonlake/columns.h"
#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/commit.h"
#include "pg/native/guard.h"
#include "pg/native/options.h"
#include "pg/native/shape.h"
#include "pg/types/types.h"

int *
shape_number_fields(TupleDesc descriptor, int natts)
{
	int *fields = palloc(natts * sizeof(int));
	int next = 0;

	for (int i = 0; i < natts; i++)
		fields[i] =
		    i < descriptor->natts && !TupleDescAttr(descriptor, i)->attisdropped ? next++ : -1;
	return fields;
}

static bool
has_timestamp_ntz(int num_fields, const cl_field *fields)
{
	for (int i = 0; i < num_fields; i++)
	{
		const cl_type *type = &fields[i].type;

		if (type->id == CL_TIMESTAMP_NTZ || has_timestamp_ntz(type->num_children, type->children))
			return true;
	}
	return false;
}

/* `before` is NULL for a new table. */
static void
announce_timestamp_ntz(Relation relation, const cl_schema *before, const cl_schema *after)
{
	if (has_timestamp_ntz(after->num_fields, after->fields) &&
	    (before == NULL || !has_timestamp_ntz(before->num_fields, before->fields)))
		ereport(NOTICE,
		        errmsg("lake table \"%s\" needs the Delta reader feature \"timestampNtz\"",
		               RelationGetRelationName(relation)),
		        errhint("Older engines cannot read it. Columns of type timestamptz need no "
		                "feature."));
}

static cl_schema *
declared_schema(Relation relation)
{
	TupleDesc descriptor = CreateTupleDescCopyConstr(RelationGetDescr(relation));
	cl_schema *schema;

	guard_lock_stored_types(descriptor);
	schema = lake_schema_from_tupdesc(descriptor);
	if (schema->num_fields == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("lake table \"%s\" must have at least one column",
		               RelationGetRelationName(relation)));
	return schema;
}

/* With no file or reader to consider, the physical names are simply the present ones. */
static TableShape *
make_first_shape(Relation relation, const cl_schema *before)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	TableShape *shape = palloc0(sizeof(TableShape));

	shape->schema = declared_schema(relation);
	shape->partition_columns = options_read(relation, shape->schema).write.partition_columns;
	MemoryContextSwitchTo(previous);
	commit_check_creation(changes_find(RelationGetRelid(relation))->table, shape);
	announce_timestamp_ntz(relation, before, shape->schema);
	return shape;
}

TableShape *
shape_of_new_table(Relation relation)
{
	return make_first_shape(relation, NULL);
}

/*
 * A column that keeps its type keeps its field, which may differ from the one that we would choose
 * today: the table was adopted, or the type has been renamed.
 */
static const cl_schema *
wanted_schema(Relation relation, TupleDesc before, const cl_schema *old_schema,
              const int *old_origins, int *origins)
{
	TupleDesc after = RelationGetDescr(relation);
	cl_schema *schema = declared_schema(relation);
	const int *old_fields = shape_number_fields(before, after->natts);
	const int *new_fields = shape_number_fields(after, after->natts);
	cl_field *fields = palloc(schema->num_fields * sizeof(cl_field));

	for (int i = 0; i < after->natts; i++)
	{
		const int old = old_fields[i];
		const int field = new_fields[i];

		if (field < 0)
			continue;
		origins[field] = old >= 0 && old_origins != NULL ? old_origins[old] : old;
		fields[field] = schema->fields[field];
		if (old < 0 || TupleDescAttr(before, i)->atttypid != TupleDescAttr(after, i)->atttypid ||
		    TupleDescAttr(before, i)->atttypmod != TupleDescAttr(after, i)->atttypmod)
			continue;
		fields[field] = old_schema->fields[old];
		fields[field].name = schema->fields[field].name;
		fields[field].nullable = schema->fields[field].nullable;
	}
	schema->fields = fields;
	return schema;
}

TableShape *
shape_after_change(Relation relation, TupleDesc before)
{
	TableChanges *changes = changes_open_unsettled(relation);
	const TableShape *old = changes->shape;
	const cl_snapshot *old_snapshot = changes_newest(changes);
	const cl_schema *old_schema = changes_schema(changes);
	const cl_schema *wanted;
	cl_snapshot **snapshot;
	TableShape *shape;
	int *origins;

	if (old_snapshot == NULL)
		return make_first_shape(relation, old_schema);
	origins =
	    MemoryContextAlloc(writes_context(), RelationGetNumberOfAttributes(relation) * sizeof(int));
	wanted = wanted_schema(relation, before, old_schema, old ? old->origins : NULL, origins);
	snapshot = LAKE_OWNER(cl_snapshot, writes_context());
	lake_check(cl_snapshot_redefine(changes->base, wanted, origins, snapshot));
	shape = MemoryContextAlloc(writes_context(), sizeof(TableShape));
	*shape = (TableShape){cl_snapshot_schema(*snapshot), *snapshot, origins};
	(void) options_read(relation, shape->schema);

	announce_timestamp_ntz(relation, old_schema, shape->schema);
	if (cl_snapshot_maps_columns(*snapshot) && !cl_snapshot_maps_columns(old_snapshot))
		ereport(NOTICE,
		        errmsg("lake table \"%s\" now needs the Delta reader feature \"columnMapping\"",
		               RelationGetRelationName(relation)),
		        errhint("Some engines cannot read it. A copy made with CREATE TABLE ... AS needs "
		                "no feature."));
	return shape;
}
