#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/lake.h"
#include "pg/maintenance/compact.h"
#include "pg/maintenance/maintain.h"
#include "pg/maintenance/vacuum.h"

bool
maintain_is_automatic(Relation relation)
{
	return options_without_columns(RelationGetRelid(relation)).auto_maintenance;
}

bool
maintain_compaction_is_due(Relation relation)
{
	return subject_is_ours(relation) && compaction_is_due(relation);
}

bool
maintain_compact(Relation relation, bool wait, int64 budget_bytes)
{
	Compaction *compaction;

	if (!subject_is_ours(relation))
		return false;
	compaction = compaction_try(
	    relation, (cl_compaction_request){.mode = CL_COMPACT_DUE, .budget_bytes = budget_bytes});
	if (compaction == NULL)
		return false;
	compaction_rewrite(compaction);
	return compaction_finish(compaction, wait ? PATIENCE_FULL : PATIENCE_BRIEF).files_removed > 0;
}

bool
maintain_vacuum_is_due(Relation relation)
{
	Oid relid = RelationGetRelid(relation);
	int64 interval_us = options_without_columns(relid).retention_us / 10;

	interval_us = Max(Min(interval_us, USECS_PER_DAY), USECS_PER_SEC);
	return subject_is_ours(relation) &&
	       journal_state(relid, TASK_VACUUM).finished_at + interval_us <= GetCurrentTimestamp();
}

int64
maintain_vacuum(Relation relation, bool wait)
{
	Oid relid = RelationGetRelid(relation);
	int64 num_files;

	if (!subject_is_ours(relation))
		return 0;
	if (wait)
		LockRelationOid(relid, VACUUM_LOCK);
	else if (!ConditionalLockRelationOid(relid, VACUUM_LOCK))
		return 0;
	num_files = vacuum_lake_table(
	    relation, (VacuumRequest){.retain_us = TABLE_RETENTION, .automatic = true}, NULL);
	UnlockRelationOid(relid, VACUUM_LOCK);
	return num_files;
}

bool
maintain_checkpoint(Relation relation)
{
	JournalEntry entry = {.relid = RelationGetRelid(relation),
	                      .task = TASK_CHECKPOINT,
	                      .started_at = GetCurrentTimestamp(),
	                      .automatic = true,
	                      .files_added = 1};
	const Subject *subject;
	const cl_snapshot *newest;
	bool overdue = false;

	if (!subject_is_ours(relation))
		return false;
	subject = subject_of(relation);
	newest = subject_open_newest(subject);
	if (newest == NULL)
		return false;
	subject_check_writable(subject, newest);
	lake_check(cl_snapshot_lacks_checkpoint(newest, &overdue));
	if (!overdue)
		return false;
	lake_check(cl_log_checkpoint(subject->key, snapshot_version(newest)));
	journal_record(&entry);
	return true;
}
