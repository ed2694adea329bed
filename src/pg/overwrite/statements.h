/* The statements that make up an overwrite. Users' text is only ever parsed on its own. */
#pragma once

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "tcop/dest.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* A statement as the parser gives it. */
typedef struct RawCommand
{
	Node *tree;
	const char *text; /* What the positions in `tree` refer to. */
	ParamListInfo params;
} RawCommand;

/* INSERT of a query's rows, which returns whether each satisfies `predicate`, unless that is NULL.
 */
extern RawCommand insert_rows(Relation relation, const char *query, const char *predicate);

/* The same, but returns each combination of the columns' values once, and then its rows' count. */
extern RawCommand insert_into_partitions(Relation relation, const char *query, List *attnums);

/* DELETE of the rows that satisfy `predicate`, or of all for NULL. */
extern RawCommand delete_rows_where(Relation relation, const char *predicate);

/* DELETE of some partitions, each an array of NullableDatum with a value for each column. */
extern RawCommand delete_partitions(Relation relation, List *attnums, List *partitions);

/* Raises the errors that analyzing the command would. */
extern void command_check(RawCommand command);

/*
 * Runs a command that reads by `snapshot`, and so not what later commands or commits did, and makes
 * its changes visible. Returns its count of rows.
 */
extern uint64 command_run(RawCommand command, Snapshot snapshot, DestReceiver *receiver);
