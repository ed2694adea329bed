#pragma once

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/syscache.h"

/* The fixed part of a relation's row in pg_class, or zeros if it has none. Takes no lock. */
static inline FormData_pg_class
class_row(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	FormData_pg_class row = {0};

	if (HeapTupleIsValid(tuple))
	{
		memcpy(&row, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
		ReleaseSysCache(tuple);
	}
	return row;
}
