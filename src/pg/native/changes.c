#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/options.h"
#include "pg/native/source.h"
#include "pg/write/transaction.h"

typedef struct ChangesEntry
{
	Oid relid;
	TableChanges changes;
} ChangesEntry;

static HTAB *by_relid;
static List *tracked;        /* Of TableChanges, oldest first. */
static TableChanges *latest; /* Saves a lookup for each row. */

TableChanges *
changes_find(Oid relid)
{
	ChangesEntry *entry;

	if (latest != NULL && latest->table->relid == relid)
		return latest;
	entry = by_relid ? hash_search(by_relid, &relid, HASH_FIND, NULL) : NULL;
	if (entry == NULL)
		return NULL;
	latest = &entry->changes;
	return latest;
}

TableChanges *
changes_track(const NativeTable *table)
{
	TableChanges *changes = changes_find(table->relid);
	MemoryContext previous;
	ChangesEntry *entry;

	transaction_check_open();
	if (changes != NULL)
		return changes;

	previous = MemoryContextSwitchTo(writes_context());
	if (by_relid == NULL)
	{
		HASHCTL control = {
		    .keysize = sizeof(Oid), .entrysize = sizeof(ChangesEntry), .hcxt = writes_context()};

		by_relid =
		    hash_create("carbonlake changes", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(by_relid, &table->relid, HASH_ENTER, NULL);
	entry->changes = (TableChanges){.table = table};
	tracked = lappend(tracked, &entry->changes);
	MemoryContextSwitchTo(previous);
	return &entry->changes;
}

TableChanges *
changes_open(Relation relation)
{
	TableChanges *changes = changes_find(RelationGetRelid(relation));

	if (unlikely(changes == NULL))
	{
		MemoryContext previous = MemoryContextSwitchTo(writes_context());

		changes = changes_track(source_table(relation));
		MemoryContextSwitchTo(previous);
	}
	return changes;
}

TableWrites *
changes_writes(Relation relation)
{
	const TableChanges *changes = changes_find(RelationGetRelid(relation));

	return changes != NULL ? changes->writes : NULL;
}

/* An adopted table's own metadata comes before the options. */
static void
follow_rules(TableChanges *changes, const cl_snapshot *newest, cl_write_options *options)
{
	cl_write_rules rules;
	int *fields;

	lake_check(cl_snapshot_write_rules(newest, false, &rules));
	fields = palloc(rules.num_partition_fields * sizeof(int));
	for (int i = 0; i < rules.num_partition_fields; i++)
		fields[i] = rules.partition_fields[i];
	options->partition_columns = (cl_field_list){rules.num_partition_fields, fields};
	options->deletion_vectors = options->deletion_vectors && !rules.vectors_declined;
	if (rules.num_rules > 0)
		changes->rules = rules_create(cl_snapshot_schema(newest), &rules);
}

static void
create_writes(Relation relation, TableChanges *changes)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	const cl_snapshot *newest = log_open_newest(changes->table);
	const cl_schema *schema = source_schema(relation, newest);
	cl_write_options options = options_read(relation, schema).write;

	options.location = changes->table->path;
	if (newest != NULL)
		follow_rules(changes, newest, &options);
	changes->use_vectors = options.deletion_vectors;
	changes->writes = writes_create(schema, &options);
	MemoryContextSwitchTo(previous);
}

/* The commit checks again. Checking now spares the user a load that cannot be committed. */
TableWrites *
changes_open_for_insert(Relation relation)
{
	TableChanges *changes = changes_open(relation);

	if (unlikely(changes->writes == NULL))
	{
		location_check_writable(changes->table);
		create_writes(relation, changes);
	}
	return changes->writes;
}

TableWrites *
changes_open_for_delete(Relation relation)
{
	TableWrites *writes = changes_open_for_insert(relation);
	TableChanges *changes = changes_open(relation);

	if (unlikely(!changes->may_remove))
	{
		const cl_snapshot *newest = log_open_newest(changes->table);
		cl_write_rules rules;

		if (newest != NULL)
			lake_check(cl_snapshot_write_rules(newest, true, &rules));
		changes->may_remove = true;
	}
	return writes;
}

RowCodec *
changes_codec(Relation relation)
{
	TableChanges *changes = changes_open(relation);

	if (unlikely(changes->codec == NULL))
	{
		MemoryContext previous = MemoryContextSwitchTo(writes_context());
		const cl_schema *schema = source_schema(relation, log_open_newest(changes->table));

		changes->codec =
		    codec_create(RelationGetDescr(relation), schema, source_map_fields(relation, schema));
		MemoryContextSwitchTo(previous);
	}
	return changes->codec;
}

const cl_value *
changes_encode(Relation relation, TupleTableSlot *slot)
{
	const cl_value *row = codec_encode(changes_codec(relation), slot);
	const RowRules *rules = changes_open(relation)->rules;

	if (unlikely(rules != NULL))
		rules_check(rules, relation, row);
	return row;
}

void
changes_truncate(Relation relation)
{
	writes_replace(changes_open_for_delete(relation), NULL);
}

void
native_restore(Relation relation, const cl_snapshot *restored)
{
	const NativeTable *table = changes_open(relation)->table;

	if (IsolationUsesXactSnapshot() &&
	    catalog_find_version(table, GetTransactionSnapshot(), NULL).version !=
	        catalog_find_version(table, SnapshotSelf, NULL).version)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not serialize access due to concurrent update"),
		        errdetail("Lake table \"%s\" has a version that this transaction does not see.",
		                  RelationGetRelationName(relation)));
	writes_replace(changes_open_for_delete(relation), restored);
}

bool
changes_exist(const TableChanges *changes)
{
	return changes->created != InvalidSubTransactionId || !writes_are_empty(changes->writes);
}

static int
compare_relids(const ListCell *left, const ListCell *right)
{
	Oid a = ((const TableChanges *) lfirst(left))->table->relid;
	Oid b = ((const TableChanges *) lfirst(right))->table->relid;

	return (a > b) - (a < b);
}

List *
changes_list(void)
{
	List *changed = NIL;
	ListCell *cell;

	foreach (cell, tracked)
	{
		TableChanges *changes = lfirst(cell);

		if (changes_exist(changes) || changes->dropped != InvalidSubTransactionId)
			changed = lappend(changed, changes);
	}
	list_sort(changed, compare_relids);
	return changed;
}

/* Goes from the newest table to the oldest, which may have made the directories above the rest. */
void
changes_roll_back(SubTransactionId aborted)
{
	for (int i = list_length(tracked) - 1; i >= 0; i--)
	{
		TableChanges *changes = list_nth(tracked, i);

		/* The lock may have gone with the subtransaction. */
		bms_free(changes->writer.unchanged_slots);
		changes->writer = (WriterState){0};
		if (changes->dropped >= aborted)
			changes->dropped = InvalidSubTransactionId;
		if (changes->created >= aborted)
		{
			changes->created = InvalidSubTransactionId;
			location_remove(changes->table, changes->made_directories);
		}
	}
}

static void
remove_dropped_tables(void)
{
	for (int i = list_length(tracked) - 1; i >= 0; i--)
	{
		TableChanges *changes = list_nth(tracked, i);

		if (changes->dropped != InvalidSubTransactionId && !changes->is_taken)
			location_remove(changes->table, changes->made_directories);
	}
}

void
changes_end(bool committed)
{
	if (committed)
		remove_dropped_tables();
	else
		changes_roll_back(TopSubTransactionId);

	by_relid = NULL;
	tracked = NIL;
	latest = NULL;
}
