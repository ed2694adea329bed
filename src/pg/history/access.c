#include "postgres.h"

#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "pg/history/access.h"

static bool
may_select(Oid relid, AclMaskHow columns)
{
	return pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
	       pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, columns) == ACLCHECK_OK;
}

static bool
has_row_security(Oid relid)
{
	return check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED;
}

static void
check(Oid relid, bool allowed)
{
	if (!allowed)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
		               get_rel_name(relid));
}

static void
check_no_row_security(Oid relid)
{
	if (has_row_security(relid))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for table %s, to which row-level security applies",
		               get_rel_name(relid)),
		        errdetail("This function works on all of a table's rows."),
		        errhint("carbonlake.as_of() gives the rows of a version that the policies allow."));
}

bool
access_reads_all(Oid relid)
{
	return may_select(relid, ACLMASK_ALL) && !has_row_security(relid);
}

void
access_check_reads_some(Oid relid)
{
	check(relid, may_select(relid, ACLMASK_ANY));
}

void
access_check_reads_all(Oid relid)
{
	check(relid, may_select(relid, ACLMASK_ALL));
	check_no_row_security(relid);
}

void
access_check_replaces_all(Oid relid)
{
	const AclMode needed = ACL_INSERT | ACL_UPDATE | ACL_DELETE;

	check(relid, pg_class_aclmask(relid, GetUserId(), needed, ACLMASK_ALL) == needed);
	check_no_row_security(relid);
}
