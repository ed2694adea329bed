/* Changes rows. view.c reads them. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/epoch.h"
#include "pg/write/statement.h"
#include "pg/write/transaction.h"

typedef struct NewVersion
{
	ItemPointerData old_tid;
	uint64 arrival;
} NewVersion;

/* Is in the current memory context until it is pushed. */
static Epoch *
make_epoch(void)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake epoch", ALLOCSET_START_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Epoch *epoch = palloc(sizeof(Epoch));

	*epoch = (Epoch){.context = context,
	                 .subtransaction = GetCurrentSubTransactionId(),
	                 .deletions = layers_create(),
	                 .last_command = InvalidCommandId};
	MemoryContextSwitchTo(previous);
	return epoch;
}

static void
push_epoch(TableWrites *writes, Epoch *epoch)
{
	MemoryContextSetParent(epoch->context, writes_context());
	epoch->previous = writes->epoch;
	writes->epoch = epoch;
}

/* Drops the epochs that began in `subtransaction` or its children. */
static void
pop_epochs(TableWrites *writes, SubTransactionId subtransaction)
{
	while (writes->epoch != NULL && writes->epoch->subtransaction >= subtransaction)
	{
		Epoch *epoch = writes->epoch;

		writes->epoch = epoch->previous;
		MemoryContextDelete(epoch->context);
	}
}

static Epoch *
begin_change(TableWrites *writes, CommandId command)
{
	Epoch *epoch = writes->epoch;

	transaction_check_open();
	if (likely(epoch != NULL && epoch->last_command == command))
		return epoch;
	if (epoch == NULL)
		push_epoch(writes, epoch = make_epoch());
	if (epoch->merged == InvalidSubTransactionId && statement_is(command, CMD_MERGE))
		epoch->merged = GetCurrentSubTransactionId();
	epoch->cursor_is_open = statement_has_open_cursor();
	epoch->last_command = command;
	return epoch;
}

void
writes_use_model(TableWrites *writes, const cl_pending *model)
{
	writes->model = model;
}

static PendingRows *
open_rows(const TableWrites *writes)
{
	Epoch *epoch = writes->epoch;

	if (unlikely(epoch->rows == NULL))
		epoch->rows =
		    pending_create(writes->schema, &writes->options, writes->model, epoch->context);
	return epoch->rows;
}

static void
link_versions(Epoch *epoch, uint64 arrival)
{
	RowMarks *marks = pending_marks(epoch->rows);
	NewVersion *entry;
	uint64 old_arrival;

	/* No version has had a row of the tail, so to the log its new version is just a new row. */
	if (tid_to_arrival(&epoch->updating, &old_arrival) ? marks_is_successor(marks, old_arrival)
	                                                   : !tid_is_in_tail(&epoch->updating))
		marks_set_successor(marks, arrival);
	if (!epoch->cursor_is_open)
		return;
	if (epoch->new_versions == NULL)
	{
		HASHCTL control = {.keysize = sizeof(ItemPointerData),
		                   .entrysize = sizeof(NewVersion),
		                   .hcxt = epoch->context};

		epoch->new_versions = hash_create("carbonlake new versions", 64, &control,
		                                  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(epoch->new_versions, &epoch->updating, HASH_ENTER, NULL);
	entry->arrival = arrival;
}

void
writes_insert(TableWrites *writes, const cl_value *row, CommandId command, ItemPointer tid)
{
	Epoch *epoch = begin_change(writes, command);
	uint64 arrival = pending_insert(open_rows(writes), row, command);

	if (ItemPointerIsValid(&epoch->updating))
		link_versions(epoch, arrival);
	ItemPointerSetInvalid(&epoch->updating);
	tid_from_arrival(arrival, tid);
}

void
writes_insert_handed_over(TableWrites *writes, const cl_value *row, CommandId command,
                          ItemPointer old_tid)
{
	Epoch *epoch = begin_change(writes, command);
	ItemPointerData tid;

	if (epoch->handed_over == InvalidSubTransactionId)
		epoch->handed_over = GetCurrentSubTransactionId();
	epoch->updating = *old_tid;
	writes_insert(writes, row, command, &tid);
}

/* A link to a row that was rolled back is stale, and leads nowhere. */
void
writes_follow_updates(TableWrites *writes, ItemPointer tid)
{
	const Epoch *epoch = writes != NULL ? writes->epoch : NULL;
	const NewVersion *entry;

	if (epoch == NULL || epoch->new_versions == NULL)
		return;
	while ((entry = hash_search(epoch->new_versions, tid, HASH_FIND, NULL)) != NULL &&
	       pending_was_inserted(epoch->rows, entry->arrival, NULL))
		tid_from_arrival(entry->arrival, tid);
}

CommandId
writes_find_deletion(TableWrites *writes, Relation relation, ItemPointer tid, CommandId command,
                     DeletionKind kind)
{
	Deleter first = writes_find_deleter(writes, relation, tid);

	if (first.command == command && first.kind != DELETION_PLAIN && kind != DELETION_PLAIN)
		statement_check_second_match(relation, command);
	return first.command;
}

static void
delete_committed_row(Epoch *epoch, Relation relation, ItemPointer tid, Deleter deleter)
{
	CommittedRow row;
	bool live = true;

	if (!tid_to_row(RelationGetRelid(relation), tid, &row) || row.epoch != epoch->id)
		elog(ERROR, "lake table \"%s\" has no row to delete at that TID",
		     RelationGetRelationName(relation));
	if (row.may_be_dead)
		lake_check(cl_snapshot_has_row(row.snapshot, row.row_id, &live));
	if (!live)
		writes_report_conflict(relation);
	layers_delete(epoch->deletions, &row, deleter);
}

CommandId
writes_delete(TableWrites *writes, Relation relation, ItemPointer tid, CommandId command,
              DeletionKind kind)
{
	CommandId earlier = writes_find_deletion(writes, relation, tid, command, kind);
	Epoch *epoch;
	uint64 arrival;

	if (earlier != InvalidCommandId)
		return earlier;
	epoch = begin_change(writes, command);
	if (tid_to_arrival(tid, &arrival))
		marks_delete(pending_marks(open_rows(writes)), arrival, (Deleter){command, kind});
	else if (tid_is_in_tail(tid))
		tail_row_delete(relation, tid, (Deleter){command, kind});
	else
		delete_committed_row(epoch, relation, tid, (Deleter){command, kind});
	if (kind == DELETION_UPDATE)
		epoch->updating = *tid;
	return InvalidCommandId;
}

int64
writes_delete_file(TableWrites *writes, LakeSource *source, int64 index, CommandId command)
{
	return layers_delete_file(begin_change(writes, command)->deletions, source->snapshot, index,
	                          (Deleter){command, DELETION_PLAIN});
}

void
writes_report_conflict(Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
	        errmsg("could not serialize access due to concurrent update"),
	        errdetail("Another transaction has changed rows of the same data file of lake table "
	                  "\"%s\".",
	                  RelationGetRelationName(relation)),
	        errhint("Run the transaction again."));
}

void
writes_replace(TableWrites *writes, const cl_snapshot *restored)
{
	static uint32 last_id;
	Epoch *epoch;

	transaction_check_open();
	epoch = make_epoch();
	last_id = Max(last_id + 1, 1);
	epoch->id = last_id;
	if (restored != NULL)
	{
		cl_snapshot **copy = LAKE_OWNER(cl_snapshot, epoch->context);

		lake_check(cl_snapshot_copy(restored, copy));
		epoch->restored = *copy;
	}

	/* No rollback can bring these back without undoing them too. */
	pop_epochs(writes, epoch->subtransaction);
	push_epoch(writes, epoch);
}

void
writes_require_files(TableWrites *writes)
{
	writes->needs_files = true;
}

void
writes_note_overwrite(TableWrites *writes, const char *predicate)
{
	Epoch *epoch;

	writes_require_files(writes);
	if (writes->epoch == NULL)
		push_epoch(writes, make_epoch());
	epoch = writes->epoch;
	if (epoch->overwritten != InvalidSubTransactionId)
		return;
	epoch->predicate = predicate != NULL ? MemoryContextStrdup(epoch->context, predicate) : NULL;
	epoch->overwritten = GetCurrentSubTransactionId();
}

void
writes_set_parameter(TableWrites *writes, const char *name, const char *value)
{
	writes->parameter[0] = name;
	writes->parameter[1] = value;
}

void
writes_supersede(TableWrites *writes, const TableWrites *earlier)
{
	writes->superseded = earlier;
}

void
writes_roll_back(TableWrites *writes, SubTransactionId aborted)
{
	Epoch *epoch;

	pop_epochs(writes, aborted);
	epoch = writes->epoch;
	if (epoch == NULL)
		return;
	if (epoch->rows != NULL)
		pending_roll_back(epoch->rows, aborted);
	layers_roll_back(epoch->deletions, aborted);
	if (epoch->merged >= aborted)
		epoch->merged = InvalidSubTransactionId;
	if (epoch->handed_over >= aborted)
		epoch->handed_over = InvalidSubTransactionId;
	if (epoch->overwritten >= aborted)
		epoch->overwritten = InvalidSubTransactionId;
	epoch->last_command = InvalidCommandId;
	ItemPointerSetInvalid(&epoch->updating);
}

void
writes_end_load(TableWrites *writes, CommandId first_command)
{
	if (writes->epoch != NULL && writes->epoch->rows != NULL)
		pending_end_load(writes->epoch->rows, first_command);
}

WriteCounts
writes_count(const TableWrites *writes)
{
	const Epoch *epoch = writes != NULL ? writes->epoch : NULL;

	if (epoch == NULL)
		return (WriteCounts){0};
	return (WriteCounts){.inserted = epoch->rows != NULL ? (int64) pending_count(epoch->rows) : 0,
	                     .deleted = layers_count(epoch->deletions),
	                     .replaced = epoch->id != 0,
	                     .overwritten = epoch->overwritten != InvalidSubTransactionId,
	                     .restored = epoch->restored};
}

bool
writes_are_empty(const TableWrites *writes)
{
	WriteCounts counts = writes_count(writes);

	return counts.inserted == 0 && counts.deleted == 0 && !counts.replaced &&
	       (writes == NULL || writes->superseded == NULL);
}

static bool
changes_files(const Epoch *epoch)
{
	return epoch->id != 0 || layers_count(epoch->deletions) > 0;
}

bool
writes_only_append(const TableWrites *writes)
{
	return !writes->needs_files && !transaction_has_altered() && !changes_files(writes->epoch);
}

bool
writes_visit_rows(TableWrites *writes, RowVisitor visit, void *argument)
{
	return pending_visit(writes->epoch->rows, visit, argument);
}

void
writes_forget(TableWrites *writes)
{
	pop_epochs(writes, TopSubTransactionId);
}

static void
add_parameter(cl_change_request *request, const char *name, const char *value)
{
	const int count = 2 * request->num_parameters++;
	const char **parameters = palloc((count + 2) * sizeof(char *));

	for (int i = 0; i < count; i++)
		parameters[i] = request->parameters[i];
	parameters[count] = name;
	parameters[count + 1] = value;
	request->parameters = parameters;
}

static void
describe_overwrite(const char *predicate, cl_change_request *request)
{
	request->operation = "WRITE";
	add_parameter(request, "mode", "Overwrite");
	if (predicate != NULL)
		add_parameter(request, "predicate", predicate);
	else
		request->isolation = CL_ISOLATION_SERIALIZABLE;
}

/* Otherwise the core names the operation by what it does. */
static void
describe_operation(const Epoch *epoch, cl_change_request *request)
{
	if (epoch->overwritten != InvalidSubTransactionId)
		describe_overwrite(epoch->predicate, request);
	else if (epoch->merged != InvalidSubTransactionId)
		request->operation = "MERGE";
	else if (epoch->handed_over != InvalidSubTransactionId && !changes_files(epoch) &&
	         !transaction_has_altered())
		request->operation = "STREAMING UPDATE";
}

void
writes_finish(TableWrites *writes, bool use_vectors, cl_change_request *request)
{
	Epoch *epoch = writes->epoch;
	cl_pending *pending = NULL;

	if (epoch == NULL)
		return;
	request->remove_all = epoch->id != 0 && epoch->restored == NULL && request->base != NULL;
	request->restored = epoch->restored;
	if (request->base != NULL)
		describe_operation(epoch, request);
	if (writes->parameter[0] != NULL)
		add_parameter(request, writes->parameter[0], writes->parameter[1]);
	if (writes->superseded != NULL)
	{
		request->num_superseded = writes->superseded->num_files;
		request->superseded = writes->superseded->files;
	}
	if (epoch->rows != NULL)
	{
		request->num_updated_rows = pending_count_successors(epoch->rows);
		pending = pending_settle(epoch->rows);
	}
	if (layers_count(epoch->deletions) > 0)
	{
		cl_deletions *deletions = layers_settle(epoch->deletions);

		request->deletions = deletions;
		if (!use_vectors)
		{
			if (pending == NULL)
				pending = pending_settle(open_rows(writes));
			lake_check(cl_deletions_rewrite(
			    deletions, epoch->restored != NULL ? epoch->restored : request->base, pending));
		}
	}
	if (pending != NULL)
		lake_check(cl_pending_finish(pending, &request->files, &request->num_files));
	writes->num_files = request->num_files;
	writes->files = request->files;
}

void
writes_count_files(const TableWrites *writes, int64 *num_files, int64 *size_bytes)
{
	*num_files = writes->num_files;
	*size_bytes = 0;
	for (int i = 0; i < writes->num_files; i++)
		*size_bytes += (int64) writes->files[i].size_bytes;
}

void
writes_keep_files(TableWrites *writes)
{
	if (writes->epoch != NULL && writes->epoch->rows != NULL)
		pending_keep_files(writes->epoch->rows);
}
