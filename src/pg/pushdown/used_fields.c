#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/pushdown/used_fields.h"
#include "pg/types/types.h"

typedef struct UseSearch
{
	Index varno;
	Index level;
	List *uses;
} UseSearch;

/* If `node` takes one field, of a composite or with -> or ->>, returns what it takes it from. */
static Node *
strip_field(Node *node, char **name)
{
	if (IsA(node, FieldSelect))
	{
		FieldSelect *select = (FieldSelect *) node;
		Oid relid = get_typ_typrelid(getBaseType(exprType((Node *) select->arg)));

		if (!OidIsValid(relid))
			return NULL;
		*name = get_attname(relid, select->fieldnum, false);
		return (Node *) select->arg;
	}
	if (IsA(node, OpExpr) && list_length(((OpExpr *) node)->args) == 2)
	{
		OpExpr *op = (OpExpr *) node;
		Const *key = lsecond(op->args);

		if ((op->opfuncid != F_JSONB_OBJECT_FIELD && op->opfuncid != F_JSONB_OBJECT_FIELD_TEXT) ||
		    !IsA(key, Const) || key->constisnull)
			return NULL;
		*name = TextDatumGetCString(key->constvalue);
		return linitial(op->args);
	}
	return NULL;
}

/* Returns true, ending the search, at a reference to the whole row. */
static bool
find_uses(Node *node, void *context)
{
	UseSearch *search = context;
	List *names = NIL;
	Node *inner;
	char *name;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		bool whole_row;

		search->level++;
		whole_row = query_tree_walker((Query *) node, find_uses, context, 0);
		search->level--;
		return whole_row;
	}
	for (; (inner = strip_field(node, &name)) != NULL; node = inner)
		names = lcons(makeString(name), names);
	if (IsA(node, Var))
	{
		Var *var = (Var *) node;

		if ((Index) var->varno != search->varno || var->varlevelsup != search->level)
			return false;
		search->uses = lappend(search->uses, lcons(makeInteger(var->varattno), names));
		return var->varattno == InvalidAttrNumber;
	}
	return names != NIL ? find_uses(node, context)
	                    : expression_tree_walker(node, find_uses, context);
}

List *
find_used_fields(PlannerInfo *root, RelOptInfo *rel)
{
	UseSearch search = {.varno = rel->relid};
	ListCell *cell;

	/* Otherwise the query's own tree does not show every use. */
	if (rel->reloptkind != RELOPT_BASEREL || root->parse->commandType != CMD_SELECT ||
	    root->rowMarks != NIL || root->append_rel_list != NIL)
		return NIL;
	if (query_tree_walker(root->parse, find_uses, &search, QTW_IGNORE_JOINALIASES))
		return NIL;
	foreach (cell, search.uses)
	{
		if (list_length(lfirst(cell)) > 1)
			return search.uses;
	}
	return NIL;
}

/* Each path is a list of names. An empty one uses all of `type`. */
static void
omit_outside(List *paths, cl_type *type)
{
	List **below;
	cl_field *children;
	ListCell *cell;

	if (type->id != CL_STRUCT || paths == NIL || list_member_ptr(paths, NIL))
		return;
	below = palloc0(type->num_children * sizeof(List *));
	foreach (cell, paths)
	{
		List *path = lfirst(cell);
		int field = lake_find_field(type->children, type->num_children, strVal(linitial(path)), 0);

		if (field < 0)
			return;
		below[field] = lappend(below[field], list_copy_tail(path, 1));
	}
	children = palloc(type->num_children * sizeof(cl_field));
	for (int i = 0; i < type->num_children; i++)
	{
		children[i] = type->children[i];
		omit_outside(below[i], &children[i].type);
		if (below[i] == NIL)
		{
			children[i].physical_name = "";
			children[i].field_id = -1;
		}
	}
	type->children = children;
}

void
omit_unused_fields(List *uses, AttrNumber attnum, cl_type *type)
{
	List *paths = NIL;
	ListCell *cell;

	foreach (cell, uses)
	{
		if (intVal(linitial((List *) lfirst(cell))) == attnum)
			paths = lappend(paths, list_copy_tail(lfirst(cell), 1));
	}
	omit_outside(paths, type);
}
