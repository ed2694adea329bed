#include "postgres.h"

#include "catalog/pg_attribute.h"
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
