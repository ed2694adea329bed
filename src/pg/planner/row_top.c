#include "postgres.h"

#include "access/stratnum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/planner/row_top.h"
#include "pg/planner/scan_cost.h"

/* Whether the executor can compute a LIMIT or OFFSET from custom_private, which it does not fix. */
static bool
is_plain_count(Node *node)
{
	if (node == NULL || IsA(node, Const))
		return true;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST)
		return is_plain_count(linitial(((FuncExpr *) node)->args));
	return IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN;
}

static bool
feeds_limit(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return query->commandType == CMD_SELECT && query->limitCount != NULL &&
	       is_plain_count(query->limitCount) && is_plain_count(query->limitOffset) &&
	       bms_membership(root->all_baserels) == BMS_SINGLETON && query->groupClause == NIL &&
	       query->groupingSets == NIL && query->distinctClause == NIL && !query->hasAggs &&
	       !root->hasHavingQual && !query->hasWindowFuncs && !query->hasTargetSRFs &&
	       query->rowMarks == NIL;
}

/* The column that a key sorts by, if the core orders it in the same way. */
static AttrNumber
key_column(const PathKey *key, const RelOptInfo *rel, QueryBuilder *builder)
{
	ListCell *cell;

	foreach (cell, compat_class_members(key->pk_eclass, rel))
	{
		const EquivalenceMember *member = lfirst_node(EquivalenceMember, cell);
		Node *node = (Node *) member->em_expr;
		Node *bare = IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg : node;
		const cl_expr *column;

		if (!IsA(bare, Var) || !bms_equal(member->em_relids, rel->relids) ||
		    lookup_type_cache(member->em_datatype, TYPECACHE_BTREE_OPFAMILY)->btree_opf !=
		        key->pk_opfamily)
			continue;
		/* A column that the core converts, as it trims char(n), has another order as stored. */
		column = builder_expr(builder, node);
		if (column != NULL && column == builder_var(builder, bare) &&
		    order_is_exact(column, key->pk_eclass->ec_collation))
			return ((Var *) bare)->varattno;
	}
	return InvalidAttrNumber;
}

List *
plan_row_top(PlannerInfo *root, RelOptInfo *rel, QueryBuilder *builder)
{
	List *keys = NIL;
	ListCell *cell;

	if (!lake_enable_pushdown || !feeds_limit(root) || is_sampled(root, rel))
		return NIL;
	/* The core keeps every row that ties with the last one, so any leading keys will do. */
	foreach (cell, root->sort_pathkeys)
	{
		const PathKey *key = lfirst_node(PathKey, cell);
		AttrNumber attnum = key_column(key, rel, builder);

		if (attnum == InvalidAttrNumber)
			break;
		keys =
		    lappend(keys, list_make3_int(attnum, compat_is_descending(key), key->pk_nulls_first));
	}
	if (keys == NIL)
		return NIL;
	return list_make3(copyObject(root->parse->limitCount), copyObject(root->parse->limitOffset),
	                  keys);
}
