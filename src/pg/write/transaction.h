/* Ties the pending changes of all lake tables to statements and to the transaction. */
#pragma once

/* How one kind of table commits. The first two functions, and `committed`, may be NULL. */
typedef struct CommitSteps
{
	void (*prepare)(void);                       /* Before any kind's `commit`. */
	bool (*has_changes)(void);                   /* If so, PREPARE TRANSACTION is refused. */
	void (*commit)(void);                        /* Just before PostgreSQL commits. */
	void (*committed)(void);                     /* Must not fail. Its TableWrites still exist. */
	void (*roll_back)(SubTransactionId aborted); /* Must not fail. Not for the top transaction. */
	void (*end)(bool committed); /* Must not fail. Only writes_context() still exists. */
} CommitSteps;

/* Kinds commit in the order of these calls: native tables first, as theirs can be undone. */
extern void transaction_add_steps(const CommitSteps *steps);

/* Registers the transaction's callbacks, the executor's hooks and the settings. */
extern void transaction_init(void);

/* Raises an error once the commit has begun, since it would miss any further change. */
extern void transaction_check_open(void);

/*
 * For a `commit` step: runs optional work, which may change tables, in a subtransaction. That is
 * rolled back unless `work` returns true. If it fails, sets `error` to the message.
 */
extern bool transaction_attempt(bool (*work)(void *argument), void *argument, const char **error);

/* Calls writes_end_load() for every table. */
extern void transaction_end_loads(CommandId first_command);

/* Says that a table's columns have changed, which no other process knows before the commit. */
extern void transaction_note_altered(void);
extern bool transaction_has_altered(void);

/* Says that a table is new or newly adopted, so that no other process may open it yet. */
extern void transaction_note_created(void);

/* Whether some table's contents differ from what another process would read. */
extern bool transaction_hides_rows(void);
