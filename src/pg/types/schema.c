/* Which type of the core stores each PostgreSQL type, and the reverse. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/types/internal.h"

#define CATALOG_PREFIX "pg_catalog."

static cl_field *fields_from_tupdesc(TupleDesc descriptor, const char *column, int *num_fields);

bool
lake_exact_type(Oid type, int32 typmod, cl_type *out)
{
	static const struct
	{
		Oid type;
		cl_type_id id;
	} scalars[] = {
	    {BOOLOID, CL_BOOL},
	    {INT2OID, CL_INT16},
	    {INT4OID, CL_INT32},
	    {INT8OID, CL_INT64},
	    {FLOAT4OID, CL_FLOAT},
	    {FLOAT8OID, CL_DOUBLE},
	    {DATEOID, CL_DATE},
	    {TEXTOID, CL_STRING},
	    {VARCHAROID, CL_STRING},
	    {BYTEAOID, CL_BINARY},
	    {TIMESTAMPTZOID, CL_TIMESTAMP},
	    {TIMESTAMPOID, CL_TIMESTAMP_NTZ},
	};
	int precision;
	int scale;

	type = getBaseTypeAndTypmod(type, &typmod);
	for (size_t i = 0; i < lengthof(scalars); i++)
	{
		if (scalars[i].type == type)
		{
			*out = (cl_type){.id = scalars[i].id};
			return true;
		}
	}
	if (type != NUMERICOID || !numeric_typmod_parts(typmod, &precision, &scale) || scale < 0 ||
	    scale > precision || precision > MAX_DECIMAL_DIGITS)
		return false;
	*out = (cl_type){.id = CL_DECIMAL, .precision = precision, .scale = scale};
	return true;
}

Oid
array_element_type(Oid type)
{
	Oid element = get_element_type(type);

	/* int2vector and oidvector have elements too, but count them from zero. */
	return OidIsValid(element) && get_array_type(element) == type ? element : InvalidOid;
}

bool
lake_type_has_part(Oid type, bool (*test)(Oid part))
{
	TupleDesc descriptor;

	check_stack_depth();
	type = getBaseType(type);
	if (test(type))
		return true;
	if (type_is_array(type))
		return lake_type_has_part(get_element_type(type), test);
	if (type_is_multirange(type))
		return lake_type_has_part(get_multirange_range(type), test);
	if (type_is_range(type))
		return lake_type_has_part(get_range_subtype(type), test);
	if (get_typtype(type) != TYPTYPE_COMPOSITE)
		return false;

	descriptor = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (!attribute->attisdropped && lake_type_has_part(attribute->atttypid, test))
			return true;
	}
	return false;
}

void
natural_type(const cl_type *stored, Oid *type, int32 *typmod)
{
	static const Oid types[] = {
	    [CL_BOOL] = BOOLOID,
	    [CL_INT8] = INT2OID,
	    [CL_INT16] = INT2OID,
	    [CL_INT32] = INT4OID,
	    [CL_INT64] = INT8OID,
	    [CL_UINT64] = NUMERICOID,
	    [CL_FLOAT] = FLOAT4OID,
	    [CL_DOUBLE] = FLOAT8OID,
	    [CL_DECIMAL] = NUMERICOID,
	    [CL_DATE] = DATEOID,
	    [CL_TIME] = TIMEOID,
	    [CL_TIMESTAMP] = TIMESTAMPTZOID,
	    [CL_TIMESTAMP_NTZ] = TIMESTAMPOID,
	    [CL_STRING] = TEXTOID,
	    [CL_BINARY] = BYTEAOID,
	    [CL_UUID] = UUIDOID,
	    [CL_JSON] = JSONBOID,
	    [CL_VARIANT] = JSONBOID,
	    [CL_LIST] = JSONBOID,
	    [CL_MAP] = JSONBOID,
	    [CL_STRUCT] = JSONBOID,
	};
	bool is_array = stored->id == CL_LIST && !is_nested(&stored->children[0].type);
	const cl_type *item = is_array ? &stored->children[0].type : stored;

	*type = is_array ? get_array_type(types[item->id]) : types[item->id];
	*typmod = item->id == CL_DECIMAL ? numeric_typmod(item->precision, item->scale) : -1;
}

cl_field
list_element(const cl_field *list)
{
	cl_field element = list->type.children[0];

	if (element.pg_type == NULL)
		element.pg_type = list->pg_type;
	return element;
}

static bool
equal_ignoring_case(const char *left, const char *right)
{
	for (; pg_ascii_tolower(*left) == pg_ascii_tolower(*right); left++, right++)
	{
		if (*left == '\0')
			return true;
	}
	return false;
}

int
lake_find_field(const cl_field *fields, int num_fields, const char *name, int guess)
{
	int found = FIELD_MISSING;

	name = lake_to_utf8(name);
	if (guess >= 0 && guess < num_fields && strcmp(fields[guess].name, name) == 0)
		return guess;
	for (int i = 0; i < num_fields; i++)
	{
		if (!equal_ignoring_case(fields[i].name, name))
			continue;
		if (strcmp(fields[i].name, name) == 0)
			return i;
		found = found == FIELD_MISSING ? i : FIELD_AMBIGUOUS;
	}
	return found;
}

int *
match_attributes(const char *column, const cl_field *structure, TupleDesc descriptor)
{
	int num_fields = structure->type.num_children;
	int *attributes = palloc(num_fields * sizeof(int));

	for (int i = 0; i < num_fields; i++)
		attributes[i] = -1;
	for (int i = 0; i < descriptor->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(descriptor, i)->attname);
		int field;

		if (TupleDescAttr(descriptor, i)->attisdropped)
			continue;
		field = lake_find_field(structure->type.children, num_fields, name, i);
		if (field < 0 || attributes[field] >= 0)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			        errmsg("attribute \"%s\" of type %s has no field of its own in the data of "
			               "column \"%s\"",
			               name, format_type_be(descriptor->tdtypeid), column),
			        errhint("Change the type, or call carbonlake.refresh() if the data's schema "
			                "has changed."));
		attributes[field] = i;
	}
	return attributes;
}

/* A Delta struct has at least one field, and no two whose names differ in case alone. */
static bool
can_be_struct(const cl_field *fields, int num_fields)
{
	for (int i = 0; i < num_fields; i++)
	{
		for (int j = 0; j < i; j++)
		{
			if (equal_ignoring_case(fields[i].name, fields[j].name))
				return false;
		}
	}
	return num_fields > 0;
}

/* The type's name, which means the same under any search_path that starts with pg_catalog. */
static const char *
recorded_name(Oid type, int32 typmod)
{
	char *name =
	    format_type_extended(type, typmod, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);

	if (strncmp(name, CATALOG_PREFIX, strlen(CATALOG_PREFIX)) == 0)
		name += strlen(CATALOG_PREFIX);
	return lake_to_utf8(name);
}

/* Some types of the catalogs can be printed but not parsed, so their values would be lost. */
static void
check_has_input(const char *column, Oid type)
{
	if (type == GTSVECTOROID || type == PG_NODE_TREEOID || type == PG_NDISTINCTOID ||
	    type == PG_DEPENDENCIESOID || type == PG_MCV_LISTOID || type == PG_BRIN_BLOOM_SUMMARYOID ||
	    type == PG_BRIN_MINMAX_MULTI_SUMMARYOID || get_typtype(type) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot store column \"%s\" in a lake table", column),
		        errdetail("Type %s is internal to PostgreSQL.", format_type_be(type)),
		        errhint("Cast the column to text."));
}

static cl_field make_field(const char *name, const char *column, Oid type, int32 typmod);

cl_type
storage_type(const char *column, Oid type, int32 typmod)
{
	cl_type result = {.id = CL_STRING};
	Oid element;

	check_stack_depth();
	if (lake_exact_type(type, typmod, &result))
		return result;
	type = getBaseTypeAndTypmod(type, &typmod);
	check_has_input(column, type);

	element = array_element_type(type);
	if (OidIsValid(element))
	{
		cl_field *child = palloc(sizeof(cl_field));

		*child = make_field("element", column, element, typmod);
		child->pg_type = NULL;
		result = (cl_type){.id = CL_LIST, .num_children = 1, .children = child};
	}
	else if (type_is_rowtype(type))
	{
		int count;
		cl_field *fields =
		    fields_from_tupdesc(lookup_rowtype_tupdesc_copy(type, typmod), column, &count);

		if (can_be_struct(fields, count))
			result = (cl_type){.id = CL_STRUCT, .num_children = count, .children = fields};
	}
	return result;
}

static cl_field
make_field(const char *name, const char *column, Oid type, int32 typmod)
{
	cl_field field = {.name = pstrdup(lake_to_utf8(name)),
	                  .type = storage_type(column, type, typmod),
	                  .nullable = true,
	                  .field_id = -1};
	Oid natural;
	int32 natural_typmod;

	natural_type(&field.type, &natural, &natural_typmod);
	if (natural != type || natural_typmod != typmod)
		field.pg_type = recorded_name(type, typmod);
	return field;
}

/* `column` is the table's column that holds these fields, or NULL if they are its columns. */
static cl_field *
fields_from_tupdesc(TupleDesc descriptor, const char *column, int *num_fields)
{
	cl_field *fields = palloc(descriptor->natts * sizeof(cl_field));

	*num_fields = 0;
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		const char *name = NameStr(attribute->attname);
		cl_field *field = &fields[*num_fields];

		if (attribute->attisdropped)
			continue;
		if (column == NULL && attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("a lake table cannot have virtual generated column \"%s\"", name),
			        errdetail("Other engines would read it as NULL."),
			        errhint("Make the column STORED."));
		*field =
		    make_field(name, column ? column : name, attribute->atttypid, attribute->atttypmod);

		/* A value of a table's row type need not obey the table's constraints. */
		field->nullable = column != NULL || !attribute->attnotnull;
		(*num_fields)++;
	}
	return fields;
}

cl_schema *
lake_schema_from_tupdesc(TupleDesc descriptor)
{
	cl_schema *schema = palloc(sizeof(cl_schema));
	bool quote_all = quote_all_identifiers;

	quote_all_identifiers = false;
	PG_TRY();
	{
		schema->fields = fields_from_tupdesc(descriptor, NULL, &schema->num_fields);
	}
	PG_FINALLY();
	{
		quote_all_identifiers = quote_all;
	}
	PG_END_TRY();
	return schema;
}

void
report_type_mismatch(const char *column, const cl_field *stored, Oid type, int32 typmod)
{
	char stored_name[256];
	Oid natural;
	int32 natural_typmod;

	/* The names of a struct's fields may be in no encoding at all. */
	cl_type_name(&stored->type, stored_name, sizeof(stored_name));
	for (char *c = stored_name; *c != '\0'; c++)
	{
		if (IS_HIGHBIT_SET(*c))
			*c = '?';
	}
	natural_type(&stored->type, &natural, &natural_typmod);
	ereport(
	    ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
	    errmsg("column \"%s\" is declared as %s, which cannot hold data of type %s", column,
	           format_type_with_typemod(type, typmod), stored_name),
	    errdetail("The data can be read as %s.", format_type_with_typemod(natural, natural_typmod)),
	    errhint("Declare that type, or call carbonlake.refresh() if the data's schema has "
	            "changed."));
}
