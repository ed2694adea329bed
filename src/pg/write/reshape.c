#include "postgres.h"

#include "access/xact.h"

#include "pg/lake.h"
#include "pg/write/epoch.h"
#include "pg/write/reshape.h"

cl_source *
writes_carry_over(TableWrites *from, TableWrites *to, const cl_snapshot *restored)
{
	const Epoch *old = from->epoch;
	cl_source **inserted = LAKE_OWNER(cl_source, CurrentMemoryContext);

	lake_check(cl_source_create(NULL, from->schema, inserted));
	if (old == NULL)
		return *inserted;

	/* Deletions name files and positions, so they are shared. No rollback frees them before `to`.
	 */
	writes_replace(to, restored);
	to->epoch->id = old->id;
	to->epoch->deletions = old->deletions;
	to->epoch->merged = old->merged;
	to->epoch->overwritten = old->overwritten;
	to->epoch->predicate = old->predicate;
	if (old->rows != NULL)
		pending_add_to_source(old->rows, NULL, *inserted);
	return *inserted;
}

void
writes_retire(TableWrites *writes)
{
	Epoch *epoch = writes->epoch;

	if (epoch == NULL || epoch->rows == NULL ||
	    epoch->subtransaction < GetCurrentSubTransactionId())
		return;
	pending_free(epoch->rows);
	epoch->rows = NULL;
}
