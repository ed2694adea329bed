#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_agg.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_param.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/planner/split_grouping.h"
#include "pg/pushdown/aggregates.h"

#define MAX_PARTS 3

/* SQL. In a part, $1 is the aggregate's argument. In the result, $1 is the first part. */
typedef struct Recipe
{
	const char *result;
	const char *parts[MAX_PARTS];
} Recipe;

typedef struct Splitter
{
	const PlannerInfo *root;
	SplitGrouping *split;
	List *keys; /* Of the whole grouping. */
	Index last_ref;

	/* The aggregates of each half, in the order of their numbers, but without them. */
	List *partial_calls;
	List *final_calls;
	const char *refusal;
} Splitter;

/* What to put in a template. */
typedef struct Filling
{
	List *args;
	Expr *filter; /* For its aggregates, if not NULL. */
	List **calls;
} Filling;

/* As exact_variance() and exact_root() in pushdown/aggregate_results.c. */
static Recipe
exact_variance_recipe(const KnownAggregate *known)
{
	const char *spread = "(sum($1) * sum($3) - sum($2) * sum($2))";
	const char *result = psprintf("CASE WHEN sum($1) <= %d THEN NULL WHEN %s <= 0 THEN 0 "
	                              "ELSE %s / (sum($1) * (sum($1) - %d)) END",
	                              known->sample, spread, spread, known->sample);

	if (known->root)
		result =
		    psprintf("coalesce(round(sqrt(round(%s, 2 * (scale(%s) + 2) + %d)), scale(%s)), %s)",
		             result, result, MAX_ROOT_DIGITS, result, result);
	return (Recipe){result, {"count($1)", "sum($1)", "sum($1::numeric * $1::numeric)"}};
}

static Recipe
float_variance_recipe(const KnownAggregate *known)
{
	return (Recipe){
	    psprintf(
	        "float8_%s_%s(carbonlake.merge_moments(ARRAY[$1, $2, $1 * $3]) FILTER (WHERE $1 > 0))",
	        known->root ? "stddev" : "var", known->sample ? "samp" : "pop"),
	    {"count($1)", "sum($1::float8)", "var_pop($1)"}};
}

static Recipe
find_recipe(const KnownAggregate *known, const Aggref *call)
{
	const char *itself = psprintf("%s(%s)", known->name, call->aggstar ? "*" : "$1");
	const bool exact = call->aggtype == NUMERICOID;

	switch (known->family)
	{
		case FAMILY_COUNT:
			return (Recipe){"coalesce(sum($1), 0)::bigint", {itself}};
		case FAMILY_SUM:
			return (Recipe){call->aggtype == INT8OID ? "sum($1)::bigint" : itself, {itself}};
		case FAMILY_AVERAGE:
			/* PostgreSQL's average of floats starts from 0, and so is never -0. */
			return exact ? (Recipe){"sum($1) / sum($2)", {"sum($1)", "count($1)"}}
			             : (Recipe){"(0 + sum($1)) / sum($2)", {"sum($1::float8)", "count($1)"}};
		case FAMILY_VARIANCE:
			return exact ? exact_variance_recipe(known) : float_variance_recipe(known);
		default:
			return (Recipe){itself, {itself}};
	}
}

static Oid
transition_type(Aggref *call)
{
	Oid declared =
	    GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtranstype, ObjectIdGetDatum(call->aggfnoid));
	Oid types[FUNC_MAX_ARGS];
	int count = get_aggregate_argtypes(call, types);

	return resolve_aggregate_transtype(call->aggfnoid, declared, types, count);
}

/* Does what the planner has done for the query's own. One node's numbers must have no gaps. */
static Node *
register_call(Aggref *call, const Filling *filling)
{
	int number = 0;

	if (filling->filter != NULL)
		call->aggfilter = copyObject(filling->filter);
	if (call->args != NIL)
		call->inputcollid = exprCollation((Node *) linitial_node(TargetEntry, call->args)->expr);
	if (OidIsValid(call->aggcollid))
		call->aggcollid = call->inputcollid;
	call->aggtranstype = transition_type(call);
	while (number < list_length(*filling->calls) && !equal(list_nth(*filling->calls, number), call))
		number++;
	if (number == list_length(*filling->calls))
		*filling->calls = lappend(*filling->calls, copyObject(call));
	call->aggno = call->aggtransno = number;
	return (Node *) call;
}

static Node *
fill(Node *node, void *context)
{
	const Filling *filling = context;

	if (node != NULL && IsA(node, Param))
		return copyObject(list_nth(filling->args, ((Param *) node)->paramid - 1));
	node = expression_tree_mutator(node, fill, context);
	return node != NULL && IsA(node, Aggref) ? register_call((Aggref *) node, filling) : node;
}

static Node *
instantiate(const char *template, Filling filling)
{
	const RawStmt *raw = linitial(raw_parser(template, RAW_PARSE_PLPGSQL_EXPR));
	const ResTarget *target = linitial(castNode(SelectStmt, raw->stmt)->targetList);
	ParseState *state = make_parsestate(NULL);
	Oid types[MAX_PARTS];
	Node *expr;

	for (int i = 0; i < list_length(filling.args); i++)
		types[i] = exprType(list_nth(filling.args, i));
	setup_parse_fixed_parameters(state, types, list_length(filling.args));
	expr = transformExpr(state, target->val, EXPR_KIND_SELECT_TARGET);
	assign_expr_collations(state, expr);
	free_parsestate(state);
	return fill(eval_const_expressions(NULL, expr), &filling);
}

static void
append_column(Splitter *splitter, Node *expr, Index ref)
{
	GroupingRequest *partial = &splitter->split->partial;
	TargetEntry *entry =
	    makeTargetEntry((Expr *) compat_before_grouping(splitter->root, expr),
	                    (AttrNumber) (list_length(partial->tlist) + 1), NULL, false);

	entry->ressortgroupref = ref;
	partial->tlist = lappend(partial->tlist, entry);
}

static Node *
add_column(Splitter *splitter, Node *expr)
{
	if (tlist_member((Expr *) expr, splitter->split->partial.tlist) == NULL)
		append_column(splitter, expr, 0);
	return expr;
}

static void
add_key(Splitter *splitter, Node *key, SortGroupClause *clause)
{
	GroupingRequest *partial = &splitter->split->partial;

	append_column(splitter, key, clause->tleSortGroupRef);
	partial->clauses = lappend(partial->clauses, clause);
}

/* The argument, or NULL in a row that fails the aggregate's FILTER. */
static Node *
filtered_argument(const Aggref *call)
{
	Node *argument = (Node *) linitial_node(TargetEntry, call->args)->expr;
	CaseExpr *choice;
	CaseWhen *when;

	if (call->aggfilter == NULL)
		return argument;
	when = makeNode(CaseWhen);
	when->expr = call->aggfilter;
	when->result = (Expr *) argument;
	choice = makeNode(CaseExpr);
	choice->casetype = exprType(argument);
	choice->casecollid = exprCollation(argument);
	choice->args = list_make1(when);
	choice->defresult =
	    (Expr *) makeNullConst(choice->casetype, exprTypmod(argument), choice->casecollid);
	return (Node *) choice;
}

/* Parts may share values, so each returns its own, as one more key. */
static Node *
split_distinct_call(Splitter *splitter, const KnownAggregate *known, const Aggref *call)
{
	Node *key = filtered_argument(call);
	const TargetEntry *entry = tlist_member((Expr *) key, splitter->split->partial.tlist);

	if (entry == NULL || entry->ressortgroupref == 0)
	{
		SortGroupClause *clause = copyObject(linitial(call->aggdistinct));

		clause->tleSortGroupRef = ++splitter->last_ref;
		add_key(splitter, key, clause);
	}
	splitter->split->has_distinct = true;
	return instantiate(psprintf("%s(DISTINCT $1)", known->name),
	                   (Filling){list_make1(key), NULL, &splitter->final_calls});
}

static bool
may_use_our_schema(void)
{
	return DatumGetBool(DirectFunctionCall2(has_schema_privilege_name,
	                                        CStringGetTextDatum("carbonlake"),
	                                        CStringGetTextDatum("USAGE")));
}

static Node *
split_call(Splitter *splitter, Aggref *call)
{
	const KnownAggregate *known = find_aggregate(call);
	List *parts = NIL;
	Recipe recipe;

	if (known == NULL || call->aggorder != NIL ||
	    (known->family == FAMILY_VARIANCE && !may_use_our_schema()))
	{
		splitter->refusal = describe_unsupported_aggregate(call);
		return (Node *) call;
	}
	if (call->aggdistinct != NIL && known->family != FAMILY_MIN && known->family != FAMILY_MAX)
		return split_distinct_call(splitter, known, call);
	recipe = find_recipe(known, call);
	for (int i = 0; i < MAX_PARTS && recipe.parts[i] != NULL; i++)
	{
		Filling filling = {get_tlist_exprs(call->args, true), call->aggfilter,
		                   &splitter->partial_calls};

		parts = lappend(parts, add_column(splitter, instantiate(recipe.parts[i], filling)));
	}
	return instantiate(recipe.result, (Filling){parts, NULL, &splitter->final_calls});
}

/* A column outside all keys and aggregates is one that the keys determine. */
static Node *
split_expr(Node *node, void *context)
{
	Splitter *splitter = context;

	if (node == NULL || list_member(splitter->keys, node) || IsA(node, GroupingFunc))
		return node;
	if (IsA(node, Aggref))
		return split_call(splitter, (Aggref *) node);
	if (IsA(node, Var) || IsA(node, PlaceHolderVar))
		return add_column(splitter, node);
	return expression_tree_mutator(node, split_expr, context);
}

const char *
split_grouping(PlannerInfo *root, const GroupingRequest *whole, SplitGrouping *split)
{
	Splitter splitter = {.root = root, .split = split};
	const int level = NewGUCNestLevel();
	ListCell *cell;

	/* The templates must mean PostgreSQL's own functions, operators and types. */
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
	                         GUC_ACTION_SAVE, true, 0, false);
	*split = (SplitGrouping){.final = *whole};
	foreach (cell, whole->tlist)
		splitter.last_ref = Max(splitter.last_ref, lfirst_node(TargetEntry, cell)->ressortgroupref);
	splitter.keys = get_sortgrouplist_exprs(whole->clauses, whole->tlist);
	foreach (cell, whole->clauses)
		add_key(&splitter, list_nth(splitter.keys, foreach_current_index(cell)), lfirst(cell));
	split->final.target = copy_pathtarget(whole->target);
	split->final.target->exprs = (List *) split_expr((Node *) whole->target->exprs, &splitter);
	split->final.having = (List *) split_expr((Node *) whole->having, &splitter);
	split->final.tlist = split->partial.tlist;
	split->partial.target = create_pathtarget(root, split->partial.tlist);
	AtEOXact_GUC(true, level);
	return splitter.refusal;
}
