#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "utils/rel.h"

#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/maintenance/subject.h"
#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/source.h"

const Subject *
subject_of(Relation relation)
{
	Subject *subject = palloc0(sizeof(Subject));

	subject->relid = RelationGetRelid(relation);
	subject->name = pstrdup(RelationGetRelationName(relation));
	if (native_is_table(relation))
	{
		subject->native = source_table(relation);
		subject->key = subject->native->path;
		subject->address = lake_from_utf8(subject->native->address);
	}
	else
	{
		TableAddress address = table_address(relation);

		subject->key = address.key;
		subject->address = address.location;
	}
	return subject;
}

cl_snapshot *
subject_open_newest(const Subject *subject)
{
	cl_snapshot **snapshot;

	if (subject->native != NULL)
	{
		int64 version = catalog_find_version(subject->native, SnapshotSelf, NULL).version;

		log_catch_up(subject->native, version);
		return log_open_snapshot(subject->native, version);
	}
	snapshot = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	lake_check(cl_snapshot_open(subject->key, NEWEST_VERSION, snapshot));
	return *snapshot;
}

void
subject_check_writable(const Subject *subject, const cl_snapshot *newest)
{
	Relation relation;

	if (subject->native != NULL)
	{
		location_check_writable(subject->native);
		return;
	}
	relation = relation_open(subject->relid, NoLock);
	(void) target_check_writable(relation, newest, 0);
	relation_close(relation, NoLock);
}

bool
subject_is_ours(Relation relation)
{
	const NativeTable *table;

	if (RecoveryInProgress() || RELATION_IS_OTHER_TEMP(relation))
		return false;
	if (!native_is_table(relation))
		return foreign_is_table(relation) && table_is_updatable(relation);
	table = catalog_find_table(RelationGetRelid(relation));
	return table != NULL && location_is_owned(table);
}

cl_write_options
subject_write_options(const Subject *subject, const cl_snapshot *newest)
{
	Relation relation = relation_open(subject->relid, NoLock);
	const cl_schema *schema = cl_snapshot_schema(newest);
	cl_write_options options = subject->native != NULL ? options_read(relation, schema).write
	                                                   : table_write_options(relation, schema);

	relation_close(relation, NoLock);
	options.location = subject->key;
	return options;
}

bool
subject_is_changed(const Subject *subject)
{
	const TableChanges *changes;

	if (subject->native == NULL)
		return target_find(foreign_address(subject->relid)) != NULL;
	changes = changes_find(subject->relid);
	return changes != NULL && changes_exist(changes);
}

bool
subject_loses_rows(const Subject *subject)
{
	const TableChanges *changes;
	WriteCounts counts;

	if (subject->native == NULL)
	{
		const Target *target = target_find(foreign_address(subject->relid));

		return target != NULL && target->pinned != InvalidSubTransactionId;
	}
	changes = changes_find(subject->relid);
	counts = writes_count(changes != NULL ? changes->writes : NULL);
	return counts.deleted > 0 || counts.replaced;
}

int64
snapshot_version(const cl_snapshot *snapshot)
{
	cl_snapshot_info info;

	lake_check(cl_snapshot_describe(snapshot, &info));
	return info.version;
}
