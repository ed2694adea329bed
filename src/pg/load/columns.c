/* What a load needs to know about a table's columns and their types. */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/load/load.h"
#include "pg/types/types.h"

/* The type one level within an array, a multirange or a range, if this is one. */
static Oid
contained_type(Oid base_type)
{
	if (type_is_multirange(base_type))
		return get_multirange_range(base_type);
	return type_is_range(base_type) ? get_range_subtype(base_type) : get_element_type(base_type);
}

Oid
load_innermost_type(Oid type)
{
	Oid base = getBaseType(type);
	Oid inner = contained_type(base);

	return OidIsValid(inner) ? load_innermost_type(inner) : base;
}

bool
load_has_checked_domain(Oid type)
{
	Oid base = getBaseType(type);
	TupleDesc descriptor;

	check_stack_depth();
	if (DomainHasConstraints(type))
		return true;
	if (!type_is_rowtype(base))
		return OidIsValid(contained_type(base)) && load_has_checked_domain(contained_type(base));
	descriptor = lookup_rowtype_tupdesc_copy(base, -1);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (!attribute->attisdropped && load_has_checked_domain(attribute->atttypid))
			return true;
	}
	return false;
}

static LoadColumn
describe_column(Form_pg_attribute attribute)
{
	LoadColumn column = {.name = pstrdup(NameStr(attribute->attname)),
	                     .attnum = attribute->attnum,
	                     .type = attribute->atttypid,
	                     .typmod = attribute->atttypmod,
	                     .is_generated = attribute->attgenerated != '\0',
	                     .base_typmod = attribute->atttypmod,
	                     .max_bytes = SIZE_MAX};

	column.base_type = getBaseTypeAndTypmod(column.type, &column.base_typmod);
	column.is_plain = lake_exact_type(column.type, column.typmod, &column.exact) &&
	                  !DomainHasConstraints(column.type);
	if (column.base_type == VARCHAROID && column.base_typmod >= VARHDRSZ)
		column.max_bytes = column.base_typmod - VARHDRSZ;
	return column;
}

void
load_describe_columns(Load *load)
{
	TupleDesc descriptor = RelationGetDescr(load->relation);

	load->columns = palloc(descriptor->natts * sizeof(LoadColumn));
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (!TupleDescAttr(descriptor, i)->attisdropped)
			load->columns[load->num_columns++] = describe_column(TupleDescAttr(descriptor, i));
	}
}

void
load_check_columns(const Load *load)
{
	Oid relid = RelationGetRelid(load->relation);

	if (pg_class_aclcheck(relid, GetUserId(), ACL_INSERT) == ACLCHECK_OK)
		return;
	for (int i = 0; i < load->input->num_columns; i++)
	{
		const LoadColumn *column = load->input->columns[i];

		if (pg_attribute_aclcheck(relid, column->attnum, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
			aclcheck_error_col(ACLCHECK_NO_PRIV, OBJECT_COLUMN,
			                   RelationGetRelationName(load->relation), column->name);
	}
}
