#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "carbonlake/history.h"
#include "pg/lake.h"
#include "pg/native/alter.h"
#include "pg/native/changes.h"
#include "pg/native/location.h"
#include "pg/native/option_columns.h"
#include "pg/native/options.h"
#include "pg/native/recast.h"
#include "pg/stream/stream.h"
#include "pg/write/reshape.h"
#include "pg/write/transaction.h"

typedef struct Note
{
	Oid relid;
	TupleDesc before;
	CommandId command;
	bool is_rewriting;

	/* The subtransactions that did so. A function that DDL calls may settle, and then roll back. */
	SubTransactionId noted;
	SubTransactionId settled;
} Note;

/* In writes_context(), oldest first. Nearly always empty. */
static List *notes;

static Note *
find_open_note(Oid relid)
{
	ListCell *cell;

	foreach (cell, notes)
	{
		Note *note = lfirst(cell);

		if (note->relid == relid && note->settled == InvalidSubTransactionId)
			return note;
	}
	return NULL;
}

static void
close_note(Note *note)
{
	note->settled = GetCurrentSubTransactionId();
	if (note->noted >= note->settled)
		notes = list_delete_ptr(notes, note);
}

bool
alter_is_parent_with_options(Oid relid)
{
	List *options =
	    get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ? options_stored(relid) : NIL;

	return options_extract(&options) != NIL;
}

/* DROP ... CASCADE may be on its way to a table that cannot be read, so the log is left alone. */
void
alter_note(Oid relid)
{
	MemoryContext previous;
	Relation relation;
	Note *note;

	if (find_open_note(relid) != NULL ||
	    !(catalog_is_native(relid) || alter_is_parent_with_options(relid)))
		return;
	transaction_check_open();
	relation = relation_open(relid, NoLock);
	if (native_is_table(relation))
	{
		stream_flush_all(relation);
		transaction_note_altered();
	}
	previous = MemoryContextSwitchTo(writes_context());
	note = palloc(sizeof(Note));
	*note = (Note){.relid = relid,
	               .before = CreateTupleDescCopyConstr(RelationGetDescr(relation)),
	               .command = GetCurrentCommandId(false),
	               .noted = GetCurrentSubTransactionId()};
	notes = lappend(notes, note);
	MemoryContextSwitchTo(previous);
	relation_close(relation, NoLock);
}

static bool
same_columns(TupleDesc before, TupleDesc after)
{
	if (before->natts != after->natts)
		return false;
	for (int i = 0; i < before->natts; i++)
	{
		Form_pg_attribute a = TupleDescAttr(before, i);
		Form_pg_attribute b = TupleDescAttr(after, i);

		if (strcmp(NameStr(a->attname), NameStr(b->attname)) != 0 || a->atttypid != b->atttypid ||
		    a->atttypmod != b->atttypmod || a->attnotnull != b->attnotnull)
			return false;
	}
	return true;
}

/* The tail has been flushed, so the files and the pending rows are all there is. */
static void
replace_files(const Recast *recast, TableChanges *changes, const TableShape *shape)
{
	TableWrites *old_writes = changes->writes;
	const LakeSource *old = writes_open_source(old_writes, recast->relation,
	                                           changes_newest(changes), recast->old_schema, NULL);

	changes_set_shape(changes, shape, NULL);
	changes_truncate(recast->relation);
	(void) recast_rows(recast, old->source, changes->writes);
	if (old_writes != NULL)
		writes_retire(old_writes);
}

static void
move_pending_rows(const Recast *recast, TableChanges *changes, const TableShape *shape)
{
	TableWrites *old_writes = changes->writes;
	const cl_snapshot *restored = writes_count(old_writes).restored;
	cl_snapshot **aligned = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	TableWrites *writes;

	changes_set_shape(changes, shape, NULL);
	if (old_writes == NULL)
		return;
	if (restored != NULL)
		lake_check(cl_snapshot_align(restored, shape->snapshot, aligned));
	writes = changes_open_for_insert(recast->relation);
	(void) recast_rows(recast, writes_carry_over(old_writes, writes, *aligned), writes);
	writes_retire(old_writes);
}

/* ALTER TABLE makes sure that no query is using the table, but RENAME and a cascade do not. */
static void
reshape(Relation relation, TupleDesc before, bool check_unused)
{
	TableChanges *changes = changes_open_for_reshape(relation);
	Recast recast = {relation, before, changes_schema(changes)};
	const bool is_restored = writes_count(changes->writes).restored != NULL;
	const TableShape *shape;
	bool needs_new_files;

	location_check_writable(changes->table);
	shape = shape_after_change(relation, before);
	recast.new_schema = shape->schema;
	needs_new_files =
	    recast_needs_new_files(&recast) || (is_restored && recast_changes_types(&recast));
	if (!needs_new_files && !is_restored && recast_keeps_layout(&recast))
	{
		changes_set_shape(changes, shape, changes->writes);
		return;
	}
	if (check_unused)
		CheckTableNotInUse(relation, "alter");
	if (needs_new_files)
		replace_files(&recast, changes, shape);
	else
		move_pending_rows(&recast, changes, shape);
}

static void
settle(Relation relation, Note *note, bool statement_ended)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake alter", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);

	close_note(note);
	option_columns_follow(relation, note->before);
	if (native_is_table(relation) && !same_columns(note->before, RelationGetDescr(relation)))
		reshape(relation, note->before, statement_ended);
	else
		option_columns_check(relation);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

void
alter_settle(Relation relation)
{
	Note *note = unlikely(notes != NIL) ? find_open_note(RelationGetRelid(relation)) : NULL;

	if (note == NULL)
		return;
	if (note->is_rewriting || recast_converts_values(relation, note->before))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("cannot use lake table \"%s\" while it is being rewritten",
		               RelationGetRelationName(relation)));
	settle(relation, note, false);
}

static Note *
next_note(CommandId first_command)
{
	ListCell *cell;

	foreach (cell, notes)
	{
		Note *note = lfirst(cell);

		if (note->settled == InvalidSubTransactionId && note->command >= first_command &&
		    !note->is_rewriting)
			return note;
	}
	return NULL;
}

bool
alter_is_pending(void)
{
	return next_note(FirstCommandId) != NULL;
}

void
alter_settle_all(CommandId first_command)
{
	Note *note;

	while ((note = next_note(first_command)) != NULL)
	{
		Relation relation;

		CommandCounterIncrement();
		relation = try_relation_open(note->relid, NoLock);
		if (relation == NULL)
		{
			close_note(note);
			continue;
		}
		settle(relation, note, true);
		relation_close(relation, NoLock);
		CommandCounterIncrement();
	}
}

TupleDesc
alter_begin_rewrite(Relation relation)
{
	Note *note;

	alter_note(RelationGetRelid(relation));
	note = find_open_note(RelationGetRelid(relation));
	note->is_rewriting = true;
	(void) changes_open_for_reshape(relation);
	return note->before;
}

void
alter_end_rewrite(Oid relid)
{
	close_note(find_open_note(relid));
}

TupleDesc
alter_old_columns(Oid relid)
{
	const Note *note = unlikely(notes != NIL) ? find_open_note(relid) : NULL;

	return note != NULL && note->is_rewriting ? note->before : NULL;
}

void
alter_roll_back(SubTransactionId aborted)
{
	ListCell *cell;

	if (aborted == TopSubTransactionId)
		notes = NIL;
	foreach (cell, notes)
	{
		Note *note = lfirst(cell);

		if (note->noted >= aborted)
			notes = foreach_delete_current(notes, cell);
		else if (note->settled >= aborted)
			note->settled = InvalidSubTransactionId;
	}
}
