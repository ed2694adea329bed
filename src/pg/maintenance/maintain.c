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

CompactionOutcome
maintain_compact(Relation relation, int64 budget_bytes)
{
	cl_compaction_request request = {.mode = CL_COMPACT_DUE, .budget_bytes = budget_bytes};
	Compaction *compaction = subject_is_ours(relation) ? compaction_try(relation, request) : NULL;

	if (compaction == NULL)
		return COMPACTION_NOT_NEEDED;
	compaction_rewrite(compaction);
	return compaction_finish(compaction, PATIENCE_BRIEF).files_removed > 0 ? COMPACTION_DONE
	                                                                       : COMPACTION_GIVEN_UP;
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
maintain_vacuum(Relation relation)
{
	Oid relid = RelationGetRelid(relation);
	int64 num_files;

	if (!subject_is_ours(relation) || !ConditionalLockRelationOid(relid, VACUUM_LOCK))
		return 0;
	num_files = vacuum_lake_table(
	    relation, (VacuumRequest){.retain_us = TABLE_RETENTION, .automatic = true}, NULL);
	UnlockRelationOid(relid, VACUUM_LOCK);
	return num_files;
}

bool
maintain_checkpoint_is_due(Relation relation)
{
	const cl_snapshot *newest =
	    subject_is_ours(relation) ? subject_open_newest(subject_of(relation)) : NULL;
	bool overdue = false;

	if (newest != NULL && snapshot_version(newest) != NO_VERSION)
		lake_check(cl_snapshot_lacks_checkpoint(newest, &overdue));
	return overdue;
}

void
maintain_checkpoint(Relation relation)
{
	JournalEntry entry = {.relid = RelationGetRelid(relation),
	                      .task = TASK_CHECKPOINT,
	                      .started_at = GetCurrentTimestamp(),
	                      .automatic = true,
	                      .files_added = 1};
	const Subject *subject = subject_of(relation);
	const cl_snapshot *newest = subject_open_newest(subject);

	subject_check_writable(subject, newest);
	lake_check(cl_log_checkpoint(subject->key, snapshot_version(newest)));
	journal_record(&entry);
}
