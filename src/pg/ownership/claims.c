#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/native/commit.h"
#include "pg/ownership/claims.h"
#include "pg/stream/stream.h"
#include "pg/wal/wal.h"
#include "pg/write/transaction.h"
#include "pg/write/writes.h"

typedef struct Claim
{
	Oid relid;
	SubTransactionId subtransaction;
	bool is_recorded;
	NativeOwner owner;
	cl_change_result commit;
	const TailMark *mark;
} Claim;

/* Of Claim, in writes_context(). */
static List *claims;

cl_change_result
claim_format(const NativeTable *table, const cl_snapshot *newest, const char *operation)
{
	cl_change **change = LAKE_OWNER(cl_change, CurrentMemoryContext);
	cl_change_request request = {
	    .base = newest, .operation = operation, .user_name = committing_user()};
	cl_change_result result;

	commit_describe_owner(table, &request);
	lake_check(cl_change_prepare(&request, change));
	lake_check(cl_change_format(*change, newest, &result));
	return result;
}

void
claim_record(const NativeTable *table, const cl_change_result *claim)
{
	catalog_insert_commit(
	    table,
	    &(NativeVersion){claim->version, claim->num_rows, claim->num_files, claim->size_bytes},
	    claim->actions);
}

static Claim *
add_claim(const NativeTable *table, const cl_change_result *commit, bool is_recorded)
{
	MemoryContext previous;
	Claim *claim;

	transaction_check_open();
	previous = MemoryContextSwitchTo(writes_context());
	claim = palloc(sizeof(Claim));
	*claim =
	    (Claim){table->relid, GetCurrentSubTransactionId(), is_recorded, table->owner, *commit};
	claim->commit.actions.data =
	    memcpy(palloc(commit->actions.size), commit->actions.data, commit->actions.size);
	claims = lappend(claims, claim);
	MemoryContextSwitchTo(previous);
	return claim;
}

void
claim_adopted(const NativeTable *table, const cl_change_result *claim)
{
	(void) add_claim(table, claim, true);
}

void
claim_reclaimed(const NativeTable *table, const cl_change_result *claim, const TailMark *mark)
{
	add_claim(table, claim, false)->mark = mark;
}

bool
claim_is_pending(Oid relid)
{
	ListCell *cell;

	foreach (cell, claims)
	{
		if (((const Claim *) lfirst(cell))->relid == relid)
			return true;
	}
	return false;
}

static void
publish(const Claim *claim)
{
	NativeTable *table = catalog_find_table(claim->relid);
	cl_status status;

	if (table == NULL)
		return;
	if (!claim->is_recorded)
	{
		table->owner = claim->owner;
		catalog_insert_table(table);
		claim_record(table, &claim->commit);
	}
	if (claim->mark != NULL)
		stream_drop_marked(table, claim->mark);

	/* Other engines' files are not in WAL yet. */
	wal_log_tree(table->path);
	status = cl_log_publish(table->path, claim->commit.version, claim->commit.actions);
	if (status == CL_CONFLICT)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not take lake table \"%s\", as another writer has just changed it",
		               get_rel_name(claim->relid)),
		        errhint("Stop the other writers, and try again."));
	lake_check(status);
}

static void
publish_claims(void)
{
	ListCell *cell;

	if (claims == NIL)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, claims)
		publish(lfirst(cell));
	PopActiveSnapshot();
	ForceSyncCommit();
}

static bool
has_claims(void)
{
	return claims != NIL;
}

static void
roll_back(SubTransactionId aborted)
{
	while (claims != NIL && ((const Claim *) llast(claims))->subtransaction >= aborted)
		claims = list_delete_last(claims);
}

static void
forget_claims(void)
{
	claims = NIL;
}

static void
end_transaction(bool committed)
{
	forget_claims();
}

void
claims_init(void)
{
	static const CommitSteps steps = {.commit = publish_claims,
	                                  .has_changes = has_claims,
	                                  .committed = forget_claims,
	                                  .roll_back = roll_back,
	                                  .end = end_transaction};

	transaction_add_steps(&steps);
}
