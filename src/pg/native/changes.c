#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "carbonlake/columns.h"
#include "pg/lake.h"
#include "pg/native/alter.h"
#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/log.h"
#include "pg/native/source.h"
#include "pg/native/write_setup.h"
#include "pg/write/transaction.h"

typedef struct ChangesEntry
{
	Oid relid;
	TableChanges *changes;
} ChangesEntry;

/* What a change of shape has replaced. */
typedef struct EarlierShape
{
	SubTransactionId replaced;
	const TableShape *shape;
	TableWrites *writes;
	RowRules *rules;
	bool use_vectors;
} EarlierShape;

static HTAB *by_relid;
static List *tracked;        /* Of TableChanges, oldest first. */
static TableChanges *latest; /* Saves a lookup for each row. */

static ChangesEntry *
find_entry(Oid relid)
{
	return by_relid ? hash_search(by_relid, &relid, HASH_FIND, NULL) : NULL;
}

TableChanges *
changes_find(Oid relid)
{
	const ChangesEntry *entry;

	if (latest != NULL && latest->relid == relid)
		return latest;
	entry = find_entry(relid);
	if (entry == NULL)
		return NULL;
	latest = entry->changes;
	return latest;
}

static TableChanges *
track_anew(Oid relid, const NativeTable *table)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	TableChanges *changes = palloc(sizeof(TableChanges));

	*changes = (TableChanges){.relid = relid,
	                          .table = table,
	                          .opened = GetCurrentSubTransactionId(),
	                          .predecessor = changes_find(relid)};
	if (by_relid == NULL)
	{
		HASHCTL control = {
		    .keysize = sizeof(Oid), .entrysize = sizeof(ChangesEntry), .hcxt = writes_context()};

		by_relid =
		    hash_create("carbonlake changes", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	tracked = lappend(tracked, changes);
	((ChangesEntry *) hash_search(by_relid, &relid, HASH_ENTER, NULL))->changes = changes;
	latest = changes;
	MemoryContextSwitchTo(previous);
	return changes;
}

TableChanges *
changes_track(const NativeTable *table)
{
	TableChanges *changes = changes_find(table->relid);

	if (changes != NULL && strcmp(changes->table->uuid_text, table->uuid_text) == 0)
		return changes;
	return track_anew(table->relid, table);
}

TableChanges *
changes_track_transient(Oid transient, const NativeTable *table)
{
	return track_anew(transient, table);
}

/* Whether another session has altered the table while a rollback had left it unlocked. */
static bool
is_outdated(const TableChanges *changes, Relation relation)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake check", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	const NativeTable *table = source_table(relation);
	bool outdated =
	    strcmp(changes->table->uuid_text, table->uuid_text) != 0 ||
	    (changes->base != NULL && !cl_snapshot_same_columns(changes->base, log_open_newest(table)));

	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return outdated;
}

TableChanges *
changes_open_unsettled(Relation relation)
{
	TableChanges *changes = changes_find(RelationGetRelid(relation));

	if (likely(changes != NULL && changes->opened != InvalidSubTransactionId))
		return changes;
	if (changes == NULL || is_outdated(changes, relation))
	{
		MemoryContext previous = MemoryContextSwitchTo(writes_context());

		changes = track_anew(RelationGetRelid(relation), source_table(relation));
		MemoryContextSwitchTo(previous);
	}
	changes->opened = GetCurrentSubTransactionId();
	return changes;
}

TableChanges *
changes_open(Relation relation)
{
	alter_settle(relation);
	return changes_open_unsettled(relation);
}

TableChanges *
changes_open_for_reshape(Relation relation)
{
	TableChanges *changes = changes_open_unsettled(relation);

	if (changes->shape == NULL)
	{
		changes->base = NULL;
		(void) changes_newest(changes);
	}
	return changes;
}

cl_snapshot *
changes_newest(TableChanges *changes)
{
	if (changes->shape != NULL)
		return changes->shape->snapshot;
	if (changes->base == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(writes_context());

		changes->base = log_open_newest(changes->table);
		MemoryContextSwitchTo(previous);
	}
	if (changes->base == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("lake table \"%s\" has no version in carbonlake.native_commits",
		               get_rel_name(changes->relid)));
	return changes->base;
}

const cl_schema *
changes_schema(TableChanges *changes)
{
	return changes->shape != NULL ? changes->shape->schema
	                              : cl_snapshot_schema(changes_newest(changes));
}

const TableShape *
changes_shape(Oid relid)
{
	const TableChanges *changes = changes_find(relid);

	return changes != NULL ? changes->shape : NULL;
}

void
changes_set_shape(TableChanges *changes, const TableShape *shape, TableWrites *writes)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	EarlierShape *earlier = palloc(sizeof(EarlierShape));

	*earlier = (EarlierShape){GetCurrentSubTransactionId(), changes->shape, changes->writes,
	                          changes->rules, changes->use_vectors};
	changes->earlier_shapes = lappend(changes->earlier_shapes, earlier);
	changes->shape = shape;
	changes->writes = writes;
	changes->codec = NULL;
	MemoryContextSwitchTo(previous);
}

void
changes_take_transient(TableChanges *changes, const TableChanges *transient)
{
	changes_set_shape(changes, transient->shape, transient->writes);
	changes->rules = transient->rules;
	changes->use_vectors = transient->use_vectors;
}

static void
roll_back_shapes(TableChanges *changes, SubTransactionId aborted)
{
	while (changes->earlier_shapes != NIL)
	{
		const EarlierShape *earlier = llast(changes->earlier_shapes);

		if (earlier->replaced < aborted)
			return;
		changes->shape = earlier->shape;
		changes->writes = earlier->writes;
		changes->rules = earlier->rules;
		changes->use_vectors = earlier->use_vectors;
		changes->codec = NULL;
		changes->earlier_shapes = list_delete_last(changes->earlier_shapes);
	}
}

TableWrites *
changes_writes(Relation relation)
{
	const TableChanges *changes = changes_find(RelationGetRelid(relation));

	return changes != NULL ? changes->writes : NULL;
}

static TableWrites *
new_writes(const TableChanges *changes, const WriteSetup *setup)
{
	cl_write_options options = setup->options.write;
	TableWrites *writes;

	options.location = changes->table->path;
	writes = writes_create(setup->schema, &options);
	writes_use_model(writes, setup->model);
	return writes;
}

static void
create_writes(Relation relation, TableChanges *changes)
{
	const WriteSetup *setup = write_setup_open(relation, changes);

	changes->use_vectors = setup->options.write.deletion_vectors;
	changes->flush_interval_us = setup->options.flush_interval_us;
	changes->rules = setup->rules;
	changes->codec = setup->codec;
	changes->writes = new_writes(changes, setup);

	/* Other engines must get the rows in the same version as the columns. */
	if (changes->shape != NULL)
		writes_require_files(changes->writes);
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
		const cl_snapshot *newest = changes_newest(changes);
		cl_write_rules rules;

		if (newest != NULL)
			lake_check(cl_snapshot_write_rules(newest, true, &rules));
		changes->may_remove = true;
	}
	return writes;
}

TableWrites *
changes_open_preface(Relation relation)
{
	TableChanges *changes = changes_open(relation);

	changes->preface = new_writes(changes, write_setup_open(relation, changes));
	return changes->preface;
}

RowCodec *
changes_codec(Relation relation)
{
	TableChanges *changes = changes_open(relation);

	if (unlikely(changes->codec == NULL))
	{
		MemoryContext previous = MemoryContextSwitchTo(writes_context());
		const cl_schema *schema = changes_schema(changes);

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
	return changes->shape != NULL || !writes_are_empty(changes->writes);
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

		if (changes->relid == changes->table->relid &&
		    (changes_exist(changes) || changes->dropped != InvalidSubTransactionId))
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
		if (changes->opened >= aborted)
			changes->opened = InvalidSubTransactionId;
		roll_back_shapes(changes, aborted);
		if (changes->dropped >= aborted)
			changes->dropped = InvalidSubTransactionId;
		if (changes->created >= aborted)
		{
			changes->created = InvalidSubTransactionId;
			find_entry(changes->relid)->changes = latest = changes->predecessor;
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

	write_setup_end_transaction();
	by_relid = NULL;
	tracked = NIL;
	latest = NULL;
}
