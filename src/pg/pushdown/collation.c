/* Which collations compare strings as the core does. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/pushdown/translate.h"

/* Before glibc 2.35, some distributions' C.UTF-8 had an order of its own. */
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
#define C_UTF8_SORTS_BY_BYTE true
#else
#define C_UTF8_SORTS_BY_BYTE false
#endif

bool
equality_is_exact(const cl_expr *expr, Oid collation)
{
	return cl_expr_type(expr).id != CL_STRING ||
	       (OidIsValid(collation) && get_collation_isdeterministic(collation));
}

const char *
libc_locale_name(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	int cache = is_default ? DATABASEOID : COLLOID;
	HeapTuple tuple =
	    SearchSysCache1(cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
	const char *result = "";
	bool is_null;
	Datum name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	name = SysCacheGetAttr(cache, tuple,
	                       is_default ? Anum_pg_database_datcollate : Anum_pg_collation_collcollate,
	                       &is_null);
	if (!is_null &&
	    (is_default ? ((Form_pg_database) GETSTRUCT(tuple))->datlocprovider
	                : ((Form_pg_collation) GETSTRUCT(tuple))->collprovider) == COLLPROVIDER_LIBC)
		result = TextDatumGetCString(name);
	ReleaseSysCache(tuple);
	return result;
}

static bool
sorts_by_byte(Oid collation)
{
	const char *locale = C_UTF8_SORTS_BY_BYTE ? libc_locale_name(collation) : "";

	return compat_collate_is_c(collation) || strcmp(locale, "C.UTF-8") == 0 ||
	       strcmp(locale, "C.utf8") == 0;
}

bool
order_is_exact(const cl_expr *expr, Oid collation)
{
	int encoding = GetDatabaseEncoding();

	return cl_expr_type(expr).id != CL_STRING ||
	       (OidIsValid(collation) && (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) &&
	        sorts_by_byte(collation));
}

bool
check_collation(QueryBuilder *builder, const cl_expr *expr, Oid collation, bool ordered)
{
	if (expr == NULL || (ordered ? order_is_exact : equality_is_exact)(expr, collation))
		return expr != NULL;
	if (!OidIsValid(collation))
		builder_refuse(builder, "the collation is ambiguous");
	else
		builder_refuse(builder, "collation \"%s\" %s", get_collation_name(collation),
		               ordered ? "does not sort in the order of UTF-8 bytes"
		                       : "is nondeterministic");
	return false;
}
