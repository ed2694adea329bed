/* Turns the entries of a pre-aggregate into expressions, and back. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "rewrite/rewriteManip.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "pg/preaggregate/preaggregate.h"

/* So that stored text means the same in every session. Returns the level to go back to. */
static int
fix_settings(void)
{
	static const char *const settings[][2] = {{"search_path", "pg_catalog, pg_temp"},
	                                          {"standard_conforming_strings", "on"},
	                                          {"datestyle", "ISO"},
	                                          {"intervalstyle", "postgres"},
	                                          {"extra_float_digits", "3"},
	                                          {"array_nulls", "on"},
	                                          {"transform_null_equals", "off"}};
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
		                  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

static void
report_entry(void *entry)
{
	errposition(0);
	errcontext("pre-aggregate entry \"%s\"", (const char *) entry);
}

static void
reject(const char *message)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message));
}

static Node *
resolve_column(ParseState *state, ParamRef *reference)
{
	List *columns = state->p_ref_hook_state;
	Node *column = NULL;

	if (reference->number >= 1 && reference->number <= list_length(columns))
		column = colNameToVar(state, list_nth(columns, reference->number - 1), true, -1);
	return column;
}

static Node *
raw_expression(const char *entry)
{
	SelectStmt *select =
	    (SelectStmt *) linitial_node(RawStmt, raw_parser(entry, RAW_PARSE_PLPGSQL_EXPR))->stmt;
	SelectStmt *bare = makeNode(SelectStmt);

	bare->targetList = select->targetList;
	if (list_length(select->targetList) != 1 || !equal(select, bare))
		reject("an entry of a pre-aggregate must be one expression");
	return linitial_node(ResTarget, select->targetList)->val;
}

static bool
is_foreign_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId || func_volatile(function) == PROVOLATILE_VOLATILE;
}

/* Every user's queries simplify the expression, so it must not be able to run anyone's code. */
static bool
check_parts(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (check_functions_in_node(node, is_foreign_function, NULL) || IsA(node, CoerceToDomain))
		reject("a pre-aggregate can use only built-in functions that are not volatile");
	if (IsA(node, SubLink) || IsA(node, WindowFunc) || IsA(node, GroupingFunc))
		reject("a pre-aggregate cannot use subqueries, window functions or GROUPING");
	if (IsA(node, Var) && ((Var *) node)->varattno <= 0)
		reject("a pre-aggregate cannot use system columns or whole rows");
	return expression_tree_walker(node, check_parts, context);
}

static Node *
parse_entry(Relation relation, List *columns, const char *entry, bool measure)
{
	ErrorContextCallback context = {error_context_stack, report_entry, (void *) entry};
	ParseState *state = make_parsestate(NULL);
	Node *expr;

	error_context_stack = &context;
	state->p_paramref_hook = resolve_column;
	state->p_ref_hook_state = columns;
	addNSItemToQuery(
	    state, addRangeTableEntryForRelation(state, relation, AccessShareLock, NULL, false, true),
	    false, true, true);
	expr = transformExpr(state, raw_expression(entry),
	                     measure ? EXPR_KIND_SELECT_TARGET : EXPR_KIND_GROUP_BY);
	assign_expr_collations(state, expr);
	check_parts(expr, NULL);
	if (measure && !IsA(expr, Aggref))
		reject("a measure must be one call of an aggregate function");
	error_context_stack = context.previous;
	free_parsestate(state);
	return expr;
}

static List *
parse_entries(Relation relation, List *columns, List *entries, bool measures)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, entries)
		exprs = lappend(exprs, parse_entry(relation, columns, lfirst(cell), measures));
	return exprs;
}

static List *
deparse_entries(Relation relation, List *exprs)
{
	List *context =
	    deparse_context_for(RelationGetRelationName(relation), RelationGetRelid(relation));
	List *entries = NIL;
	ListCell *cell;

	foreach (cell, exprs)
		entries = lappend(entries, deparse_expression(lfirst(cell), context, false, false));
	return entries;
}

/* Replaces columns with parameters, and lists their attribute numbers. */
static Node *
number_columns(Node *node, void *context)
{
	List **attnums = context;
	const Var *var = (Var *) node;
	Param *param;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, number_columns, context);
	*attnums = list_append_unique_int(*attnums, var->varattno);
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramtype = var->vartype;
	param->paramtypmod = var->vartypmod;
	param->paramcollid = var->varcollid;
	for (param->paramid = 1; list_nth_int(*attnums, param->paramid - 1) != var->varattno;)
		param->paramid++;
	return (Node *) param;
}

Definition *
definition_create(Relation relation, const char *name, List *group_by, List *measures)
{
	Definition *definition = palloc0(sizeof(Definition));
	List *attnums = NIL;
	Node *keys = number_columns((Node *) parse_entries(relation, NIL, group_by, false), &attnums);
	Node *calls = number_columns((Node *) parse_entries(relation, NIL, measures, true), &attnums);
	int level = fix_settings();
	ListCell *cell;

	*definition = (Definition){RelationGetRelid(relation), name, NIL,
	                           deparse_entries(relation, (List *) keys),
	                           deparse_entries(relation, (List *) calls)};
	AtEOXact_GUC(true, level);
	foreach (cell, attnums)
		definition->columns =
		    lappend(definition->columns,
		            get_attname(definition->relid, (AttrNumber) lfirst_int(cell), false));
	return definition;
}

List *
definition_exprs(const Definition *definition, Relation relation, Index varno)
{
	int level = fix_settings();
	List *exprs =
	    list_concat(parse_entries(relation, definition->columns, definition->group_by, false),
	                parse_entries(relation, definition->columns, definition->measures, true));

	AtEOXact_GUC(true, level);
	exprs = (List *) eval_const_expressions(NULL, (Node *) exprs);
	ChangeVarNodes((Node *) exprs, 1, (int) varno, 0);
	return exprs;
}

List *
definition_texts(const Definition *definition, Relation relation, List *entries)
{
	int level = fix_settings();
	List *exprs =
	    parse_entries(relation, definition->columns, entries, entries == definition->measures);

	AtEOXact_GUC(true, level);
	return deparse_entries(relation, exprs);
}
