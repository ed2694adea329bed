/* What the executor nodes share. */
#pragma once

#include "commands/explain.h"
#include "nodes/extensible.h"

#include "pg/compat.h"
#include "pg/scan/cursor.h"
#include "pg/scan/sample.h"

typedef struct LakeScanState
{
	CustomScanState base;
	Relation relation;
	LakeSource *source; /* NULL under a plain EXPLAIN. */
	List *filter;
	Sample sample;

	/* One run, from the first row to a rescan. Parameters have no values before that. */
	MemoryContext run_context;
	QueryBuilder *builder;
	Cursor *cursor;

	cl_counters counters; /* Of the runs that have ended. */
} LakeScanState;

extern Node *lake_node_create(size_t size_bytes, const CustomExecMethods *methods);
extern void lake_node_begin(LakeScanState *state, Relation relation, List *filter, int eflags);

/* These two are called in `run_context`. The first sets `builder`, and gives it the filter. */
extern void lake_node_describe(LakeScanState *state, List *used_fields);
extern void lake_node_start(LakeScanState *state, int num_outputs);

extern void lake_node_end_run(CustomScanState *node);

extern List *lake_node_deparse(LakeScanState *state, List *exprs, List *ancestors,
                               ExplainState *es);

/* Each of these shows nothing for an empty list. The notes are Strings, and need VERBOSE. */
extern void lake_node_explain_clauses(LakeScanState *state, const char *label, List *clauses,
                                      List *ancestors, ExplainState *es);
extern void lake_node_explain_notes(List *notes, ExplainState *es);

typedef struct NamedCounter
{
	const char *name; /* NULL ends a list. */
	uint64 value;
} NamedCounter;

/* In text, one line: "Files: read=1 skipped=2". Otherwise a property for each: "Files Read". */
extern void explain_counter_group(const char *label, const NamedCounter *counters,
                                  ExplainState *es);

extern void lake_node_explain(LakeScanState *state, const Bitmapset *attnums, List *ancestors,
                              ExplainState *es);

/* Whether a tree uses one of these executor parameters. */
extern bool uses_params(Node *tree, void *params);

/* The attribute numbers, less FirstLowInvalidHeapAttributeNumber, of all Vars in a tree. */
extern Bitmapset *referenced_attnums(Node *tree);
