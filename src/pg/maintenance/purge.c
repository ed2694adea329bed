#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/load/rejects.h"
#include "pg/maintenance/erase.h"
#include "pg/maintenance/progress.h"
#include "pg/maintenance/purge.h"
#include "pg/maintenance/staged.h"
#include "pg/names.h"

/* Appends the tables whose statistics cover this one's rows, by inheritance or partitioning. */
static List *
add_ancestors(List *ancestors, Oid relid)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *parents = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	ListCell *cell;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		parents = lappend_oid(parents, ((Form_pg_inherits) GETSTRUCT(row))->inhparent);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	foreach (cell, parents)
		ancestors =
		    list_append_unique_oid(add_ancestors(ancestors, lfirst_oid(cell)), lfirst_oid(cell));
	return ancestors;
}

/* Waits for every reader and writer, and for any ANALYZE that could bring old values back. */
static List *
lock_everyone_out(Oid relid)
{
	List *ancestors = add_ancestors(NIL, relid);
	ListCell *cell;

	foreach (cell, ancestors)
		LockRelationOid(lfirst_oid(cell), ShareUpdateExclusiveLock);
	LockRelationOid(relid, AccessExclusiveLock);
	return ancestors;
}

static void
erase_catalog_rows(Relation relation, List *ancestors)
{
	Oid relid = RelationGetRelid(relation);
	bool was_analyzed = erase_statistics(relid);
	ListCell *cell;

	foreach (cell, ancestors)
	{
		(void) erase_statistics(lfirst_oid(cell));

		/* A rejected row never reached a partition, and may have been meant for this one. */
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			rejects_forget(lfirst_oid(cell));
	}
	journal_forget(relid);
	rejects_forget(relid);
	CommandCounterIncrement();

	/* An older snapshot could sample the erased rows again. */
	if (was_analyzed && !IsolationUsesXactSnapshot())
		run_ddl(psprintf("ANALYZE %s", qualified_name(relation)));
}

/*
 * The purge's commit fails every write that began before it. So nobody can need a file that was
 * there by then and that its version lacks.
 */
static void
purge_foreign(Compaction *purge, List *cache_folders)
{
	cl_vacuum **listing = LAKE_OWNER(cl_vacuum, CurrentMemoryContext);
	int64 version = compaction_commit_foreign(purge, listing);

	progress_phase(PHASE_DELETING);
	lake_check(erase_past(purge->subject, version, *listing));
	erase_caches(cache_folders);
}

JournalEntry
purge_table(Relation relation)
{
	const Subject *subject = subject_of(relation);
	MemoryContext previous;
	JournalEntry outcome;
	Compaction *purge;
	List *ancestors;
	List *folders;

	CheckTableNotInUse(relation, "purge");
	if (subject_is_changed(subject))
		erase_refuse_changed(subject);
	purge = compaction_plan(relation, (cl_compaction_request){.mode = CL_COMPACT_PURGE});
	if (purge == NULL)
		erase_refuse_changed(subject);
	compaction_rewrite(purge);

	ancestors = lock_everyone_out(subject->relid);
	folders = erase_find_cache_folders(subject->relid);
	previous = MemoryContextSwitchTo(purge->context);
	if (subject->native != NULL)
		compaction_settle(purge);
	else
		purge_foreign(purge, folders);
	MemoryContextSwitchTo(previous);
	progress_end();

	outcome = purge->outcome;
	if (subject->native != NULL)
		staged_add(purge, folders);
	else
		compaction_free(purge);
	erase_catalog_rows(relation, ancestors);
	journal_record(&outcome);
	return outcome;
}
