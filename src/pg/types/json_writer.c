/* Stores jsonb or json in a list, map or struct: the reverse of json_reader.c. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/types/pack.h"

typedef struct JsonTarget
{
	const char *column; /* With the path to this part. */
	const char *name;   /* Of a struct's field, in the database's encoding. */
	const cl_field *field;
	ItemWriter leaf;
	TextForm *form; /* Parses a leaf that JSON gives as a string. NULL for others, and for text. */
	struct JsonTarget *children;
} JsonTarget;

static void pack_nested(StringInfo packed, const JsonTarget *target, const JsonbValue *json);
static void report_shape(const JsonTarget *target, const char *detail) pg_attribute_noreturn();

static void
report_shape(const JsonTarget *target, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
	        errmsg("cannot store this JSON value in column \"%s\" of a lake table", target->column),
	        errdetail_internal("%s", detail));
}

static bool
is_float(cl_type_id id)
{
	return id == CL_FLOAT || id == CL_DOUBLE;
}

static bool
is_exact_number(cl_type_id id)
{
	return (id >= CL_INT8 && id <= CL_INT64) || id == CL_DECIMAL;
}

static Datum
leaf_datum(const JsonTarget *target, const JsonbValue *json)
{
	cl_type_id id = target->field->type.id;
	cl_bytes text;

	if (id == CL_BOOL)
	{
		if (json->type != jbvBool)
			report_shape(target, "It must be true or false.");
		return BoolGetDatum(json->val.boolean);
	}
	if (json->type == jbvNumeric && is_float(id))
		return DirectFunctionCall1(id == CL_FLOAT ? numeric_float4 : numeric_float8,
		                           NumericGetDatum(json->val.numeric));
	if (json->type == jbvNumeric && is_exact_number(id))
		return NumericGetDatum(json->val.numeric);
	if (json->type != jbvString || is_exact_number(id))
		report_shape(target, is_float(id) || is_exact_number(id) ? "It must be a number."
		                                                         : "It must be a string.");
	text = (cl_bytes){json->val.string.len, json->val.string.val};
	if (target->form != NULL)
		return text_form_parse(target->form, text_to_utf8(target->column, text));
	return PointerGetDatum(cstring_to_text_with_len(text.data, (int) text.size));
}

/* A missing value is NULL. */
static void
pack_json(StringInfo packed, const JsonTarget *target, const JsonbValue *json)
{
	bool is_null = json == NULL || json->type == jbvNull;

	CHECK_FOR_INTERRUPTS();
	if (!is_null && target->children == NULL)
	{
		pack_item(packed, &target->leaf, leaf_datum(target, json), false);
		return;
	}
	pack_presence(packed, target->column, target->field->nullable, is_null);
	if (!is_null)
		pack_nested(packed, target, json);
}

static JsonbContainer *
as_object(const JsonTarget *target, const JsonbValue *json)
{
	if (json->type != jbvBinary || !JsonContainerIsObject(json->val.binary.data))
		report_shape(target, "It must be an object.");
	return json->val.binary.data;
}

static JsonbContainer *
as_array(const JsonTarget *target, const JsonbValue *json)
{
	if (json->type != jbvBinary || !JsonContainerIsArray(json->val.binary.data) ||
	    JsonContainerIsScalar(json->val.binary.data))
		report_shape(target, "It must be an array.");
	return json->val.binary.data;
}

/* Packs the members that the target's children name. Returns the size of the first. */
static int
pack_members(StringInfo packed, const JsonTarget *target, const JsonbValue *json)
{
	JsonbContainer *object = as_object(target, json);
	int start = packed->len;
	int first_bytes = 0;
	uint32 found = 0;

	for (int i = 0; i < target->field->type.num_children; i++)
	{
		const JsonTarget *child = &target->children[i];
		JsonbValue buffer;
		JsonbValue *member =
		    getKeyJsonValueFromContainer(object, child->name, (int) strlen(child->name), &buffer);

		found += member != NULL;
		pack_json(packed, child, member);
		if (i == 0)
			first_bytes = packed->len - start;
	}
	if (found != JsonContainerSize(object))
		report_shape(target, "It has a key for which the data has no field.");
	return first_bytes;
}

static void
pack_list(StringInfo packed, const JsonTarget *target, JsonbContainer *array)
{
	JsonbIterator *iterator = JsonbIteratorInit(array);
	JsonbIteratorToken token;
	JsonbValue element;

	pack_count(packed, JsonContainerSize(array));
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token == WJB_ELEM)
			pack_json(packed, &target->children[0], &element);
	}
}

static void
pack_string_map(StringInfo packed, const JsonTarget *target, JsonbContainer *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	JsonbIteratorToken token;
	JsonbValue item;

	pack_count(packed, JsonContainerSize(object));
	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY || token == WJB_VALUE)
			pack_json(packed, &target->children[token == WJB_VALUE], &item);
	}
}

/* Where a map's key is, within the packed value. */
typedef struct PackedKey
{
	int start;
	int size_bytes;
} PackedKey;

static int
compare_keys(const void *left, const void *right, void *packed)
{
	const PackedKey *a = left;
	const PackedKey *b = right;
	const char *data = ((StringInfo) packed)->data;

	if (a->size_bytes != b->size_bytes)
		return a->size_bytes - b->size_bytes;
	return memcmp(data + a->start, data + b->start, a->size_bytes);
}

static void
pack_entries(StringInfo packed, const JsonTarget *target, JsonbContainer *array)
{
	uint32 count = JsonContainerSize(array);
	PackedKey *keys = palloc(count * sizeof(PackedKey));

	pack_count(packed, count);
	for (uint32 i = 0; i < count; i++)
	{
		keys[i].start = packed->len;
		keys[i].size_bytes = pack_members(packed, target, getIthJsonbValueFromContainer(array, i));
	}
	qsort_arg(keys, count, sizeof(PackedKey), compare_keys, packed);
	for (uint32 i = 1; i < count; i++)
	{
		if (compare_keys(&keys[i - 1], &keys[i], packed) == 0)
			report_shape(target, "A map cannot have the same key twice.");
	}
}

static void
pack_nested(StringInfo packed, const JsonTarget *target, const JsonbValue *json)
{
	const cl_type *type = &target->field->type;

	check_stack_depth();
	if (type->id == CL_STRUCT)
		pack_members(packed, target, json);
	else if (type->id == CL_LIST)
		pack_list(packed, target, as_array(target, json));
	else if (type->children[0].type.id == CL_STRING)
		pack_string_map(packed, target, as_object(target, json));
	else
		pack_entries(packed, target, as_array(target, json));
}

static void
write_json(const DatumWriter *writer, Datum datum, cl_value *out)
{
	StringInfoData packed;
	JsonbValue json;

	if (writer->type == JSONOID)
		datum = DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(datum)));
	JsonbToJsonbValue(DatumGetJsonbP(datum), &json);
	initStringInfo(&packed);
	pack_nested(&packed, writer->state, &json);
	out->bytes = (cl_bytes){packed.len, packed.data};
}

static void
init_leaf(JsonTarget *target)
{
	cl_type_id id = target->field->type.id;
	Oid type;
	int32 typmod;

	natural_type(&target->field->type, &type, &typmod);
	if (is_exact_number(id))
		type = NUMERICOID;
	else if (id != CL_BOOL && id != CL_STRING)
		target->form = text_form_create(target->column, type, -1);
	target->leaf = item_writer(target->column, target->field, type, -1);
}

static void
init_target(JsonTarget *target, const char *column, const cl_field *field)
{
	const cl_type *type = &field->type;

	check_stack_depth();
	*target = (JsonTarget){.column = column, .field = field};
	if (!is_nested(type))
	{
		init_leaf(target);
		return;
	}
	target->children = palloc(type->num_children * sizeof(JsonTarget));
	for (int i = 0; i < type->num_children; i++)
	{
		const char *name = type->id == CL_STRUCT ? lake_from_utf8(type->children[i].name)
		                   : i == 0              ? "key"
		                                         : "value";

		init_target(&target->children[i],
		            type->id == CL_LIST ? psprintf("%s[]", column)
		                                : psprintf("%s.%s", column, name),
		            &type->children[i]);
		target->children[i].name = name;
	}
}

void
json_writer_init(DatumWriter *writer, const cl_field *nested)
{
	cl_field *field = palloc(sizeof(cl_field));

	*field = *nested;
	writer->write = write_json;
	writer->state = palloc(sizeof(JsonTarget));
	init_target(writer->state, writer->column, field);
}
