/* The executor's side of a Grouping: describes it to the core, and makes Datums of its result. */
#pragma once

#include "commands/explain.h"

#include "pg/compat.h"
#include "pg/scan/cursor.h"

/*
 * A Grouping's expressions are the keys, the aggregates and calls of GROUPING(), and then some that
 * are never read, each inside a RelabelType: the clauses of HAVING, the sort values, and LIMIT and
 * OFFSET. Its description has these.
 */
enum GroupingDescription
{
	GROUPING_SIZES,       /* The numbers of keys, of all that is read, and of clauses. */
	GROUPING_KEY_REFS,    /* The first keys' sortgrouprefs. */
	GROUPING_SETS,        /* As in an Aggregation. */
	GROUPING_DIRECTIONS,  /* For each sort value: whether it descends, whether NULLs come first. */
	GROUPING_PREAGGREGATE /* From preaggregate_choose(). */
};

typedef struct Groups Groups;

/* Takes what plan_grouping() made. Lives in the current memory context. */
extern Groups *groups_create(List *exprs, List *description);

/* Offers the query the plan's pre-aggregate, if it has one. Call it before any key is described. */
extern void groups_describe_preaggregate(const Groups *groups, QueryBuilder *builder);

/* Begins a run, in the current memory context. Returns a bound on the query's outputs. */
extern int groups_describe(Groups *groups, QueryBuilder *builder);

/* Sets the slot's first values to the cursor's group. */
extern void groups_store(Groups *groups, Cursor *cursor, TupleTableSlot *slot);

/* `texts` has each expression as SQL. */
extern void groups_explain(const Groups *groups, List *texts, ExplainState *es);
