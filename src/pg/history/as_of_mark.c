/* Recognizes the condition that names a scan's version. */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "pg/history/as_of.h"

Oid
as_of_mark_function(void)
{
	Oid types[] = {INT8OID, TIMESTAMPTZOID, INTERNALOID};
	Oid schema =
	    GetSysCacheOid1(NAMESPACENAME, Anum_pg_namespace_oid, CStringGetDatum("carbonlake"));

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("at_version"),
	                       PointerGetDatum(buildoidvector(types, lengthof(types))),
	                       ObjectIdGetDatum(schema));
}

bool
as_of_is_mark(const Node *clause)
{
	const FuncExpr *call = (const FuncExpr *) clause;

	return IsA(clause, FuncExpr) && list_length(call->args) == 3 &&
	       exprType(lthird(call->args)) == INTERNALOID && call->funcid == as_of_mark_function();
}

Node *
as_of_find_mark(const List *filter)
{
	const ListCell *cell;

	foreach (cell, filter)
	{
		if (as_of_is_mark(lfirst(cell)))
			return lfirst(cell);
	}
	return NULL;
}
