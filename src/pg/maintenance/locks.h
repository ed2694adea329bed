/* The locks of compaction. They last until the transaction ends, unless they are released. */
#pragma once

#include "pg/maintenance/subject.h"

typedef enum Patience
{
	PATIENCE_NONE,
	PATIENCE_BRIEF, /* A few seconds. */
	PATIENCE_FULL
} Patience;

/* One backend at a time compacts or purges a table. Wait for it before the relation's lock. */
extern bool lock_compaction(Oid relid, bool wait);
extern void unlock_compaction(Oid relid);

/*
 * Waits for the transactions that update or delete the table's rows, and keeps out others, whose
 * commits a compaction would fail. Readers and inserters pass. Other engines know nothing of it.
 */
extern bool lock_out_removers(const Subject *subject, Patience patience);
extern void admit_removers(const Subject *subject);

/* Has the statements that remove a foreign table's rows heed that lock. */
extern void locks_init(void);
