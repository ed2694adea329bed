#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_publication.h"
#include "catalog/toasting.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/native/alter.h"
#include "pg/native/changes.h"
#include "pg/native/lifecycle.h"
#include "pg/native/option_columns.h"
#include "pg/native/options.h"
#include "pg/native/recast.h"
#include "pg/native/rewrite.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/write/reshape.h"

typedef struct Rewrite
{
	Oid transient;
	Oid relid;
	bool from_lake;
	TableShape *shape; /* The one that the table will have. NULL if it leaves the lake. */
	SubTransactionId subtransaction;
} Rewrite;

/* In writes_context(), oldest first. A function that a rewrite calls may start another. */
static List *rewrites;

static void
check_no_indexes(Relation relation)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach (cell, RelationGetIndexList(relation))
		appendStringInfo(&names, "%s\"%s\"", names.len > 0 ? ", " : "",
		                 get_rel_name(lfirst_oid(cell)));
	if (names.len > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot make \"%s\" a lake table while it has an index: %s",
		               RelationGetRelationName(relation), names.data),
		        errhint("Drop the indexes, primary keys and unique constraints. Name their columns "
		                "in option \"sort_columns\" or \"index_columns\"."));
}

/* Its subscribers would silently stop getting changes. */
static void
check_not_published(Relation relation)
{
	List *publications = GetRelationPublications(RelationGetRelid(relation));

	if (publications != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot make \"%s\" a lake table while it is in publication \"%s\"",
		               RelationGetRelationName(relation),
		               get_publication_name(linitial_oid(publications), false)),
		        errdetail("Logical replication would carry none of its changes."),
		        errhint("Remove it with ALTER PUBLICATION ... DROP TABLE."));
}

static TableShape *
enter_lake(Relation relation)
{
	check_no_indexes(relation);
	check_not_published(relation);
	lifecycle_convert(relation);
	return shape_of_new_table(relation);
}

static TableShape *
next_shape(Relation relation, TupleDesc before)
{
	option_columns_follow(relation, before);
	return shape_after_change(relation, before);
}

/* Lets the ordinary write path fill the transient relation. */
static void
open_transient(Relation transient, Relation relation, const TableShape *shape)
{
	TableChanges *changes;

	options_replace(RelationGetRelid(transient), options_stored(RelationGetRelid(relation)));
	changes = changes_track_transient(RelationGetRelid(transient),
	                                  changes_open_unsettled(relation)->table);
	changes_set_shape(changes, shape, NULL);
	writes_replace(changes_open_for_insert(transient), NULL);
}

void
rewrite_begin(Relation transient)
{
	Rewrite rewrite = {.transient = RelationGetRelid(transient),
	                   .relid = transient->rd_rel->relrewrite,
	                   .subtransaction = GetCurrentSubTransactionId()};
	const bool to_lake = native_is_table(transient);
	MemoryContext previous;
	Relation relation;
	TupleDesc before;

	rewrite.from_lake = catalog_is_native(rewrite.relid);
	if (!rewrite.from_lake && !to_lake)
		return;
	CommandCounterIncrement();
	relation = table_open(rewrite.relid, NoLock);
	before = rewrite.from_lake ? alter_begin_rewrite(relation) : NULL;
	if (to_lake)
	{
		rewrite.shape = rewrite.from_lake ? next_shape(relation, before) : enter_lake(relation);
		open_transient(transient, relation, rewrite.shape);
	}
	else
	{
		/* PostgreSQL makes one only if the old table had one. */
		NewHeapCreateToastTable(rewrite.transient, (Datum) 0, AccessExclusiveLock, InvalidOid);
	}
	table_close(relation, NoLock);

	previous = MemoryContextSwitchTo(writes_context());
	rewrites = lappend(rewrites, memcpy(palloc(sizeof(Rewrite)), &rewrite, sizeof(Rewrite)));
	MemoryContextSwitchTo(previous);
}

int64
rewrite_copy_rows(Relation relation, Relation transient)
{
	TableShape *shape = ((Rewrite *) llast(rewrites))->shape;
	const LakeSource *source = native_open_source(relation, NULL);
	const Recast recast = {relation, RelationGetDescr(relation), source->schema, shape->schema};

	/* A streaming table's tail has been flushed, and other engines have yet to see those rows. */
	shape->same_rows = writes_are_empty(changes_writes(relation));
	return recast_rows(&recast, source->source, changes_writes(transient));
}

/* The swap has set them, and only a heap's VACUUM would advance them. */
static void
clear_freeze_limits(Oid relid)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	((Form_pg_class) GETSTRUCT(tuple))->relfrozenxid = InvalidTransactionId;
	((Form_pg_class) GETSTRUCT(tuple))->relminmxid = InvalidMultiXactId;
	CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	table_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
take_new_rows(const Rewrite *rewrite)
{
	TableChanges *changes = changes_find(rewrite->relid);
	TableWrites *old_writes = changes->writes;

	changes_take_transient(changes, changes_find(rewrite->transient));
	if (old_writes != NULL)
		writes_retire(old_writes);
	clear_freeze_limits(rewrite->relid);
}

static void
leave_lake(Oid relid)
{
	List *options = options_stored(relid);
	ListCell *cell;

	foreach (cell, definitions_of(relid))
	{
		definition_delete(lfirst(cell));
		preaggregate_remove_folder(lfirst(cell));
	}
	lifecycle_drop(relid);
	options_extract(&options);
	options_replace(relid, options);
}

bool
rewrite_end(Oid transient)
{
	const Rewrite *rewrite = rewrites != NIL ? llast(rewrites) : NULL;

	if (rewrite == NULL || rewrite->transient != transient)
		return false;
	rewrites = list_delete_last(rewrites);
	if (rewrite->from_lake)
		alter_end_rewrite(rewrite->relid);
	CommandCounterIncrement();
	if (rewrite->shape != NULL)
		take_new_rows(rewrite);
	else
		leave_lake(rewrite->relid);
	return true;
}

void
rewrite_roll_back(SubTransactionId aborted)
{
	while (rewrites != NIL && ((const Rewrite *) llast(rewrites))->subtransaction >= aborted)
		rewrites = list_delete_last(rewrites);
}
