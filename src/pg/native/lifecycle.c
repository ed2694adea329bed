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
#include "pg/native/temporary.h"
#include "pg/ownership/adopt.h"
#include "pg/wal/publication.h"
#include "pg/write/transaction.h"

static TableChanges *
register_table(Relation relation)
{
	const Oid relid = RelationGetRelid(relation);
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	const NativeOptions options = options_without_columns(relid);
	NativeTable *table = catalog_new_table(relid);
	TableChanges *changes;

	transaction_check_open();
	changes = changes_track(table);
	changes->created = GetCurrentSubTransactionId();
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		temporary_create_folder(table, &options);
	else
		location_create(table, options.location, &changes->made_directories);
	location_check_writable(table);
	catalog_insert_table(table);
	MemoryContextSwitchTo(previous);
	return changes;
}

void
lifecycle_create(Relation relation, List *options, OnCommitAction on_commit)
{
	TableChanges *changes;

	CommandCounterIncrement();
	if (options != NIL)
		options_store(RelationGetRelid(relation), options);

	/* pg_upgrade brings the old catalog along, and keeps the OIDs in it valid. */
	if (IsBinaryUpgrade)
		return;
	publication_set_identity(RelationGetRelid(relation));
	transaction_note_created();
	if (adopt_new_table(relation))
		return;
	changes = register_table(relation);
	changes_set_shape(changes, shape_of_new_table(relation), NULL);

	/* PostgreSQL drops it only after we have committed, which would be for nothing. */
	if (on_commit == ONCOMMIT_DROP)
		changes->dropped = changes->created;
}

void
lifecycle_convert(Relation relation)
{
	publication_set_identity(RelationGetRelid(relation));
	register_table(relation)->was_heap = true;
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

	/* For ON COMMIT DROP: the version that was just inserted must be deleted too. */
	if (commit_has_begun())
		CommandCounterIncrement();

	/* The files will stay, and this is the last chance to complete their log. */
	newest = catalog_find_version(table, SnapshotSelf, NULL).version;
	if (!table->default_location && location_exists(table))
		log_catch_up(table, newest);
	changes = changes_track(table);
	changes->dropped = GetCurrentSubTransactionId();
	changes->is_taken = table->default_location && location_is_taken(table, newest);
	catalog_delete_table(table);
}
