#include "postgres.h"

#include "access/relation.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/history/access.h"
#include "pg/inspect/table.h"
#include "pg/lake.h"
#include "pg/native/temporary.h"

LakeSource *
inspect_open(Oid relid, Relation *relation)
{
	access_check_reads_all(relid);
	*relation = try_relation_open(relid, AccessShareLock);
	if (*relation == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	temporary_check_ours(*relation);
	if (native_is_table(*relation))
		return native_open_source(*relation, GetActiveSnapshot());
	if (!foreign_is_table(*relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a lake table", RelationGetRelationName(*relation)),
		        (*relation)->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
		            ? errhint("Name one of its partitions that is a lake table.")
		            : 0);
	return foreign_open_source(*relation);
}

Form_pg_attribute
inspect_attribute(Relation relation, const LakeSource *source, int field)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		if (source->fields[i] == field)
			return TupleDescAttr(RelationGetDescr(relation), i);
	}
	return NULL;
}

const char *
inspect_name(Relation relation, const LakeSource *source, int field)
{
	Form_pg_attribute attribute = inspect_attribute(relation, source, field);

	return attribute != NULL ? NameStr(attribute->attname)
	                         : lake_printable(source->schema->fields[field].name);
}
