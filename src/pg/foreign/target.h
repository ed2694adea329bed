/*
 * The Delta tables that the current transaction writes through foreign tables. They go by folder,
 * so foreign tables over the same data see each other's changes, and share one commit.
 */
#pragma once

#include "pg/foreign/foreign.h"
#include "pg/write/rules.h"
#include "pg/write/writes.h"

/* Lives in writes_context(). */
typedef struct Target
{
	TableAddress address; /* Its identity has links resolved. */
	const char *folder;   /* The address's key. */
	const char *name;     /* Of the foreign table that first wrote to it. */
	Oid relid;            /* Of the same. */
	SubTransactionId opened;

	/*
	 * The version that the changes are made to. While `pinned` is valid the transaction reads no
	 * other, since its deletions name that version's files.
	 */
	cl_snapshot *base;
	SubTransactionId pinned;

	/* The version of target_begin_with(), if its actions are not empty. */
	int64 first_version;
	cl_bytes first_actions;

	const cl_schema *schema;
	TableWrites *writes; /* NULL until the first write. */
	RowRules *rules;     /* NULL until a statement adds rows. */
	bool use_vectors;
} Target;

typedef enum TargetUse
{
	TARGET_ADD = 1,
	TARGET_REMOVE = 2
} TargetUse;

/*
 * Raises an error unless the table's options, its owner and `snapshot` allow these uses. Asks
 * nothing of the transaction's isolation level.
 */
extern cl_write_rules target_check_writable(Relation relation, const cl_snapshot *snapshot,
                                            int uses);

/* Readies the table for a statement with these uses, or raises an error that says why not. */
extern Target *target_open(Relation relation, int uses);

/*
 * Starts the transaction's use of a location with a change of metadata, which it sees at once and
 * publishes as a version of its own. Fills in the request's location and user.
 */
extern void target_begin_with(Relation relation, cl_change_request *request);

/* NULL if the transaction has not written there, or the address names a version. */
extern Target *target_find(TableAddress address);

/* Raises 40001 unless the target's pending rows suit `snapshot` too. */
extern void target_check_suits(const Target *target, const cl_snapshot *snapshot);

/* In the order of their first use. */
extern List *target_list(void);

/* Forget what a subtransaction, or the whole transaction, began. Neither can fail. */
extern void target_roll_back(SubTransactionId aborted);
extern void target_end(void);
