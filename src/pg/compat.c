#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "rewrite/rewriteManip.h"
#include "utils/syscache.h"

#include "pg/compat.h"

int
compat_statistics_target(Oid relid, AttrNumber attnum)
{
	HeapTuple tuple = SearchSysCacheAttNum(relid, attnum);
	bool is_null;
	Datum target;

	if (!HeapTupleIsValid(tuple))
		return -1;

	/* It is an int4 in 15, an int2 in 16, and may be NULL since 17. Every value fits an int2. */
	target = SysCacheGetAttr(ATTNUM, tuple, Anum_pg_attribute_attstattarget, &is_null);
	ReleaseSysCache(tuple);
	return is_null ? -1 : DatumGetInt16(target);
}

List *
compat_class_members(const EquivalenceClass *members_of, const RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 180000
	if ((int) rel->relid < members_of->ec_childmembers_size)
		return list_concat_copy(members_of->ec_members, members_of->ec_childmembers[rel->relid]);
#endif
	return members_of->ec_members;
}

Node *
compat_before_grouping(const PlannerInfo *root, Node *expr)
{
#if PG_VERSION_NUM >= 180000
	if (root->group_rtindex > 0 && root->parse->groupingSets != NIL)
		return remove_nulling_relids(expr, bms_make_singleton(root->group_rtindex), NULL);
#endif
	return expr;
}
