#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/native/changes.h"
#include "pg/native/commit.h"
#include "pg/native/lifecycle.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/options.h"
#include "pg/ownership/adopt.h"
#include "pg/types/types.h"
#include "pg/wal/publication.h"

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

static void
register_table(Relation relation)
{
	NativeTable *table = catalog_new_table(RelationGetRelid(relation));
	const cl_schema *schema =
	    lake_schema_from_tupdesc(CreateTupleDescCopyConstr(RelationGetDescr(relation)));
	NativeOptions options = options_read(relation, schema);
	TableChanges *changes = changes_track(table);

	changes->created = GetCurrentSubTransactionId();
	changes->schema = schema;
	changes->partition_columns = options.write.partition_columns;
	location_create(table, options.location, &changes->made_directories);
	location_check_writable(table);
	commit_check_creation(changes);
	catalog_insert_table(table);

	if (has_timestamp_ntz(schema->num_fields, schema->fields))
		ereport(NOTICE,
		        errmsg("lake table \"%s\" needs the Delta reader feature \"timestampNtz\"",
		               RelationGetRelationName(relation)),
		        errhint("Older engines cannot read it. Columns of type timestamptz need no "
		                "feature."));
}

void
lifecycle_create(Relation relation, List *options)
{
	MemoryContext previous;

	CommandCounterIncrement();
	if (options != NIL)
		options_store(RelationGetRelid(relation), options);

	/* pg_upgrade brings the old catalog along, and keeps the OIDs in it valid. */
	if (IsBinaryUpgrade)
		return;
	if (RelationGetNumberOfAttributes(relation) == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("lake table \"%s\" must have at least one column",
		               RelationGetRelationName(relation)));

	publication_set_identity(RelationGetRelid(relation));
	if (adopt_new_table(relation))
		return;
	previous = MemoryContextSwitchTo(writes_context());
	register_table(relation);
	MemoryContextSwitchTo(previous);
}

void
lifecycle_drop(Oid relid)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	const NativeTable *table = catalog_find_table(relid);
	TableChanges *changes;
	int64 newest;

	MemoryContextSwitchTo(previous);
	if (table == NULL)
		return;

	/* The files will stay, and this is the last chance to complete their log. */
	newest = catalog_find_version(table, SnapshotSelf, NULL).version;
	if (!table->default_location && location_exists(table))
		log_catch_up(table, newest);
	changes = changes_track(table);
	changes->dropped = GetCurrentSubTransactionId();
	changes->is_taken = table->default_location && log_has_later_version(table, newest);
	catalog_delete_table(table);
}
