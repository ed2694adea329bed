#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "pg/planner/grouping.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/scan/groups.h"

typedef struct Planning
{
	PlannerInfo *root;
	const GroupingRequest *request;
	QueryBuilder *builder;
	Aggregation aggregation;

	List *keys;
	List *key_refs;   /* Their sortgrouprefs. */
	List *dependents; /* Columns that the keys determine. They become keys too. */
	List *aggregates; /* With the calls of GROUPING(). */

	List *having;
	List *sort_values;
	List *directions;
	List *counts;
} Planning;

static bool
refuse(Planning *planning, const char *reason)
{
	builder_refuse(planning->builder, "%s", reason);
	return false;
}

static bool
collect_keys(Planning *planning, List *clauses, bool has_sets)
{
	Node *constant = NULL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *key = get_sortgroupclause_expr(clause, planning->request->tlist);
		bool fixed = IsA(key, Const) || IsA(key, Param);

		if (strcmp(builtin_operator_name(clause->eqop), "=") != 0)
			return refuse(planning, "a key's equality operator is not supported");

		/* The plan finds its columns by their expressions, so it could not make these NULL. */
		if (has_sets && (fixed || list_member(planning->keys, key)))
			return refuse(planning, "a grouping set has a constant or repeated key");
		if (fixed)
			constant = key;
		else
		{
			planning->keys = lappend(planning->keys, key);
			planning->key_refs = lappend_int(planning->key_refs, (int) clause->tleSortGroupRef);
		}
	}

	/* Constant keys matter only in that no rows make no group. */
	if (planning->keys == NIL && constant != NULL)
		planning->keys = list_make1(makeBoolConst(true, false));
	return true;
}

static bool
depends_on_keys(Planning *planning, const Var *var)
{
	const RangeTblEntry *entry = planner_rt_fetch(var->varno, planning->root);
	List *constraints = NIL;

	return entry->rtekind == RTE_RELATION &&
	       (!entry->inh || entry->relkind == RELKIND_PARTITIONED_TABLE) &&
	       check_functional_grouping(entry->relid, var->varno, 0, planning->keys, &constraints);
}

/* Collects what an expression needs besides the keys. True if groups cannot supply that. */
static bool
needs_rows(Node *node, void *context)
{
	Planning *planning = context;

	if (node == NULL || list_member(planning->keys, node))
		return false;
	if (IsA(node, Aggref) || IsA(node, GroupingFunc))
	{
		planning->aggregates = list_append_unique(planning->aggregates, node);
		return false;
	}
	if (IsA(node, Var) && depends_on_keys(planning, (Var *) node))
	{
		planning->dependents = list_append_unique(planning->dependents, node);
		return false;
	}
	return IsA(node, Var) || IsA(node, PlaceHolderVar) ||
	       expression_tree_walker(node, needs_rows, context);
}

/* By now the planner has expanded the sets to lists of sortgrouprefs. */
static List *
number_sets(const Planning *planning, List *sets)
{
	List *numbered = NIL;
	ListCell *cell;

	foreach (cell, sets)
	{
		List *members = NIL;

		for (int key = 0; key < planning->aggregation.num_keys; key++)
		{
			if (key >= list_length(planning->key_refs) ||
			    list_member_int(lfirst(cell), list_nth_int(planning->key_refs, key)))
				members = lappend_int(members, key);
		}
		numbered = lappend(numbered, members);
	}
	return numbered;
}

static bool
plan_results(Planning *planning, List *clauses, List *sets, List *wanted)
{
	Aggregation *aggregation = &planning->aggregation;

	if (!collect_keys(planning, clauses, sets != NIL))
		return false;
	if (needs_rows((Node *) wanted, planning))
		return refuse(planning, "a result needs a column that is not a key");
	aggregation->exprs = list_concat_copy(planning->keys, planning->dependents);
	aggregation->num_keys = list_length(aggregation->exprs);
	aggregation->exprs = list_concat(aggregation->exprs, planning->aggregates);
	if (aggregation->exprs == NIL)
		return refuse(planning, "there is neither a key nor an aggregate");
	if (sets != NIL && aggregation->num_keys > MAX_SET_KEYS)
		return refuse(planning, "grouping sets have over " CppAsString2(MAX_SET_KEYS) " keys");
	aggregation->sets = number_sets(planning, sets);
	return builder_aggregation(planning->builder, aggregation);
}

static Cost
clause_cost(PlannerInfo *root, Node *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, clause, root);
	return cost.per_tuple;
}

/* PostgreSQL runs the cheapest first, and otherwise keeps their order. */
static List *
order_by_cost(PlannerInfo *root, List *clauses)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		Cost cost = clause_cost(root, lfirst(cell));
		int position = list_length(ordered);

		while (position > 0 && cost < clause_cost(root, list_nth(ordered, position - 1)))
			position--;
		ordered = list_insert_nth(ordered, position, lfirst(cell));
	}
	return ordered;
}

/* Returns the clauses that PostgreSQL still has to run. */
static List *
plan_having(Planning *planning, List *clauses)
{
	List *residual = NIL;
	ListCell *cell;

	foreach (cell, order_by_cost(planning->root, clauses))
	{
		bool exact;
		const cl_expr *condition =
		    builder_having(planning->builder, &planning->aggregation, lfirst(cell), &exact);

		/* One that can fail must not overtake one that may be there to guard it. */
		bool pushed = condition != NULL && (residual == NIL || !cl_expr_fallible(condition));

		if (pushed)
			planning->having = lappend(planning->having, lfirst(cell));
		if (!pushed || !exact)
			residual = lappend(residual, lfirst(cell));
	}
	return residual;
}

/*
 * The core keeps every group that ties with the last one, so any leading sort keys will do. The
 * plan's own Sort and Limit stay.
 */
static void
plan_top(Planning *planning)
{
	const Query *query = planning->root->parse;
	List *counts = query->limitOffset != NULL ? list_make2(query->limitCount, query->limitOffset)
	                                          : list_make1(query->limitCount);
	ListCell *cell;

	if (query->limitCount == NULL || query->hasWindowFuncs || query->hasTargetSRFs ||
	    contain_volatile_functions((Node *) counts) || contain_subplans((Node *) counts))
		return;
	foreach (cell, query->sortClause)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *expr = get_sortgroupclause_expr(clause, planning->request->tlist);
		const char *direction = builtin_operator_name(clause->sortop);
		bool descending = strcmp(direction, ">") == 0;

		if ((!descending && strcmp(direction, "<") != 0) ||
		    builder_sort_value(planning->builder, &planning->aggregation, expr) == NULL)
			break;
		planning->sort_values = lappend(planning->sort_values, expr);
		planning->directions =
		    lappend(planning->directions, list_make2_int(descending, clause->nulls_first));
	}
	if (planning->sort_values != NIL)
		planning->counts = counts;
}

/*
 * A key is NULL in the sets that lack it, so it has to be told from a value that only looks like
 * it. The executor cannot, if the key has no column, or a placeholder, which a finished plan has
 * lost.
 */
static bool
has_ambiguous_key(const Planning *planning)
{
	ListCell *key;
	ListCell *part;

	foreach (key, planning->aggregation.sets != NIL ? planning->keys : NIL)
	{
		List *parts = pull_var_clause(lfirst(key), PVC_INCLUDE_PLACEHOLDERS);

		if (parts == NIL)
			return true;
		foreach (part, parts)
		{
			if (IsA(lfirst(part), PlaceHolderVar))
				return true;
		}
	}
	return false;
}

/* As columns they are kept up to date with the plan, and under this wrapping nothing reads them. */
static List *
append_hidden(List *columns, List *exprs)
{
	ListCell *cell;

	foreach (cell, exprs)
		columns = lappend(
		    columns, makeRelabelType(lfirst(cell), VOIDOID, -1, InvalidOid, COERCE_IMPLICIT_CAST));
	return columns;
}

static void
describe(const Planning *planning, Grouping *grouping)
{
	const Aggregation *aggregation = &planning->aggregation;
	List *sizes = list_make3_int(aggregation->num_keys, list_length(aggregation->exprs),
	                             list_length(planning->having));

	grouping->exprs = append_hidden(list_copy(aggregation->exprs), planning->having);
	grouping->exprs = append_hidden(grouping->exprs, planning->sort_values);
	grouping->exprs = append_hidden(grouping->exprs, planning->counts);
	grouping->description =
	    list_make5(sizes, planning->key_refs, aggregation->sets, planning->directions,
	               preaggregate_choose(planning->root, planning->builder, aggregation));
}

bool
plan_grouping(PlannerInfo *root, const GroupingRequest *request, QueryBuilder *builder,
              Grouping *grouping)
{
	Planning planning = {.root = root, .request = request, .builder = builder};

	if (!plan_results(&planning, request->clauses, request->sets,
	                  list_make2(request->target->exprs, request->having)))
		return false;
	builder_enter_groups(builder, &planning.aggregation);
	grouping->num_keys = planning.aggregation.num_keys;
	grouping->having = request->having;
	if (!has_ambiguous_key(&planning))
	{
		grouping->having = plan_having(&planning, request->having);
		if (grouping->having == NIL && request->is_last)
			plan_top(&planning);
	}
	describe(&planning, grouping);
	return true;
}
