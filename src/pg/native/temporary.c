#include "postgres.h"

#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/native/temporary.h"

#define TEMPORARY_FOLDER "base/" PG_TEMP_FILES_DIR
#define FOLDER_PREFIX TEMPORARY_FOLDER "/" PG_TEMP_FILE_PREFIX "_lake_"

/* Of OIDs, in TopMemoryContext. PostgreSQL keeps its own list to itself. */
static List *emptied_on_commit;

/*
 * The tables of a crashed session are dropped by whoever comes next, perhaps without this library.
 * A table that is being created, or whose entry another session is deleting, is locked.
 */
static void
forget_dropped_tables(void)
{
	ListCell *cell;

	foreach (cell, catalog_list_tables())
	{
		const NativeTable *table = lfirst(cell);

		if (strncmp(table->location, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) != 0 ||
		    SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table->relid)) ||
		    !ConditionalLockRelationOid(table->relid, AccessExclusiveLock))
			continue;
		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table->relid)))
			UnlockRelationOid(table->relid, AccessExclusiveLock);
		else
			catalog_delete_table(table);
	}
}

void
temporary_create_folder(NativeTable *table, const NativeOptions *options)
{
	static bool swept;

	if (options->location != NULL || options->server != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
		        errmsg("a temporary table cannot have option \"location\" or \"server\""));
	if (!swept)
		forget_dropped_tables();
	swept = true;
	table->default_location = true;
	catalog_set_location(table, psprintf(FOLDER_PREFIX "%s", table->uuid_text));
	PathNameCreateTemporaryDir(TEMPORARY_FOLDER, table->location);
}

void
temporary_note_on_commit(Oid relid, OnCommitAction action)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	emptied_on_commit = action == ONCOMMIT_DELETE_ROWS
	                        ? list_append_unique_oid(emptied_on_commit, relid)
	                        : list_delete_oid(emptied_on_commit, relid);
	MemoryContextSwitchTo(previous);
}

bool
temporary_loses_rows(Oid relid)
{
	return list_member_oid(emptied_on_commit, relid) &&
	       get_rel_persistence(relid) == RELPERSISTENCE_TEMP;
}

void
temporary_check_ours(Relation relation)
{
	if (RELATION_IS_OTHER_TEMP(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot access temporary tables of other sessions"));
}
