/* The SQL functions of pre-aggregates. */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "pg/compat.h"
#include "pg/preaggregate/preaggregate.h"

PG_FUNCTION_INFO_V1(carbonlake_preaggregate);
PG_FUNCTION_INFO_V1(carbonlake_drop_preaggregate);
PG_FUNCTION_INFO_V1(carbonlake_describe_preaggregate);
PG_FUNCTION_INFO_V1(carbonlake_check_preaggregate);

/* The lock keeps the table's columns as they are. Readers and writers go on. */
static Relation
open_as_owner(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);

	if (relation == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(relation->rd_rel->relkind),
		               RelationGetRelationName(relation));
	return relation;
}

static void
check_call(FunctionCallInfo fcinfo, const char *function)
{
	PreventCommandIfReadOnly(function);
	for (int i = 0; i < PG_NARGS(); i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			        errmsg("the arguments of %s cannot be null", function));
	}
}

/* A dump would keep the definition, and not the table. */
static void
check_not_temporary(Relation relation)
{
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot pre-aggregate temporary table \"%s\"",
		               RelationGetRelationName(relation)));
}

Datum
carbonlake_preaggregate(PG_FUNCTION_ARGS)
{
	const Definition *definition;
	Relation relation;
	const char *name;

	check_call(fcinfo, "preaggregate()");
	relation = open_as_owner(PG_GETARG_OID(0));
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	if (!native_is_table(relation) && !foreign_is_table(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a lake table", RelationGetRelationName(relation)));
	check_not_temporary(relation);
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_NAME),
		    errmsg("the name of a pre-aggregate must have from 1 to %d bytes", NAMEDATALEN - 1));
	if (definition_find(RelationGetRelid(relation), name) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("pre-aggregate \"%s\" of table \"%s\" already exists", name,
		               RelationGetRelationName(relation)));

	definition = definition_create(relation, name, strings_from_array(PG_GETARG_DATUM(2)),
	                               strings_from_array(PG_GETARG_DATUM(3)));
	preaggregate_sweep_folders();
	definition_insert(definition);
	CommandCounterIncrement();
	preaggregate_build(definition, relation);
	relation_close(relation, NoLock);
	PG_RETURN_VOID();
}

Datum
carbonlake_drop_preaggregate(PG_FUNCTION_ARGS)
{
	const Definition *definition;
	Relation relation;
	const char *name;

	check_call(fcinfo, "drop_preaggregate()");
	relation = open_as_owner(PG_GETARG_OID(0));
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	definition = definition_find(RelationGetRelid(relation), name);
	if (definition == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("pre-aggregate \"%s\" of table \"%s\" does not exist", name,
		               RelationGetRelationName(relation)));
	definition_delete(definition);
	CommandCounterIncrement();
	preaggregate_remove_folder(definition);
	relation_close(relation, NoLock);
	PG_RETURN_VOID();
}

static void
describe(const Definition *definition, Relation relation, ReturnSetInfo *result)
{
	Oid relid = definition->relid;

	/* The size tells of the number of groups. */
	bool hide = pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
	            check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED;
	bool nulls[] = {false, false, hide, hide};
	Datum values[lengthof(nulls)];
	int64 num_files;
	int64 size_bytes;

	preaggregate_measure_folder(definition, &num_files, &size_bytes);
	values[0] = strings_to_array(definition_texts(definition, relation, definition->group_by));
	values[1] = strings_to_array(definition_texts(definition, relation, definition->measures));
	values[2] = Int64GetDatum(num_files);
	values[3] = Int64GetDatum(size_bytes);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
carbonlake_describe_preaggregate(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Relation relation = try_relation_open(relid, AccessShareLock);
	const Definition *definition;

	InitMaterializedSRF(fcinfo, 0);
	if (relation == NULL)
		return 0;
	definition = definition_find(relid, NameStr(*PG_GETARG_NAME(1)));
	if (definition != NULL &&
	    (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
	     pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK))
		describe(definition, relation, (ReturnSetInfo *) fcinfo->resultinfo);
	relation_close(relation, AccessShareLock);
	return 0;
}

static void
check_row(const TriggerData *trigger, HeapTuple row, bool is_new)
{
	const Definition *definition = definition_from_row(row, RelationGetDescr(trigger->tg_relation));
	Relation relation = open_as_owner(definition->relid);

	if (is_new)
	{
		check_not_temporary(relation);
		definition_exprs(definition, relation, 1);
	}
	CacheInvalidateRelcache(relation);
	relation_close(relation, NoLock);
}

Datum
carbonlake_check_preaggregate(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
	    RelationGetRelid(trigger->tg_relation) != definitions_catalog())
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("check_preaggregate() is only for the catalog of pre-aggregates"));
	check_row(trigger, trigger->tg_trigtuple, TRIGGER_FIRED_BY_INSERT(trigger->tg_event));
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		check_row(trigger, trigger->tg_newtuple, true);
	return PointerGetDatum(NULL);
}
