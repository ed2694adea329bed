/*
 * Reads any nested value as jsonb or json.
 *
 * Leaves look as to_jsonb() shows them, but always in UTC, with every digit of a float and with
 * bytea in hex, so that a column's value does not depend on the session.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "pg/types/internal.h"
#include "pg/types/packed.h"

typedef struct JsonNode
{
	const char *column;
	cl_type_id id;
	cl_kind kind;
	cl_bytes name;     /* Of a struct's field, in UTF-8. */
	DatumReader *leaf; /* Makes a scalar's Datum, of its natural type. */
	int num_children;
	struct JsonNode *children;
} JsonNode;

static JsonbValue *push_nested(JsonbParseState **state, const JsonNode *node, const char **cursor);

static JsonbValue
json_string(const char *data, size_t size_bytes)
{
	return (JsonbValue){.type = jbvString,
	                    .val.string = {.len = (int) size_bytes, .val = unconstify(char *, data)}};
}

static JsonbValue
json_cstring(const char *text)
{
	return json_string(text, strlen(text));
}

static JsonbValue
json_text(const JsonNode *node, cl_bytes utf8)
{
	cl_bytes text = text_from_utf8(node->column, utf8);

	if (text.size > JENTRY_OFFLENMASK)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("string in column \"%s\" is too long for jsonb", node->column));
	return json_string(text.size > 0 ? text.data : "", text.size);
}

static JsonbValue
json_number(Datum number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = DatumGetNumeric(number)};
}

static JsonbValue
json_float(double value, bool is_single)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (is_single)
		float_to_shortest_decimal_buf((float) value, digits);
	else
		double_to_shortest_decimal_buf(value, digits);
	if (!isfinite(value))
		return json_cstring(pstrdup(digits));
	return json_number(DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
	                                       ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static JsonbValue
json_hex(const JsonNode *node, cl_bytes bytes)
{
	size_t size_bytes = 2 + 2 * bytes.size;
	char *text = palloc(size_bytes);

	text[0] = '\\';
	text[1] = 'x';
	hex_encode(bytes.data, bytes.size, text + 2);
	return json_text(node, (cl_bytes){size_bytes, text});
}

static JsonbValue
json_document(Datum datum)
{
	Jsonb *document = DatumGetJsonbP(datum);
	JsonbValue result;

	if (!JsonbExtractScalar(&document->root, &result))
		JsonbToJsonbValue(document, &result);
	return result;
}

static JsonbValue
json_leaf(const JsonNode *node, const cl_value *value)
{
	const int utc = 0;

	switch (node->id)
	{
		case CL_BOOL:
			return (JsonbValue){.type = jbvBool, .val.boolean = value->int64 != 0};
		case CL_INT8:
		case CL_INT16:
		case CL_INT32:
		case CL_INT64:
			return json_number(numeric_from_unscaled(value->int64, 0));
		case CL_UINT64:
		case CL_DECIMAL:
			return json_number(datum_read(node->leaf, value));
		case CL_FLOAT:
		case CL_DOUBLE:
			return json_float(value->real, node->id == CL_FLOAT);
		case CL_STRING:
			return json_text(node, value->bytes);
		case CL_BINARY:
			return json_hex(node, value->bytes);
		case CL_UUID:
			return json_cstring(
			    DatumGetCString(DirectFunctionCall1(uuid_out, datum_read(node->leaf, value))));
		case CL_JSON:
		case CL_VARIANT:
			return json_document(datum_read(node->leaf, value));
		default:
			return json_cstring(
			    JsonEncodeDateTime(NULL, datum_read(node->leaf, value), node->leaf->type, &utc));
	}
}

/* `role` says whether the item is an array's element or an object's value. */
static void
push_item(JsonbParseState **state, JsonbIteratorToken role, const JsonNode *node,
          const char **cursor)
{
	JsonbValue json = {.type = jbvNull};

	CHECK_FOR_INTERRUPTS();
	if (packed_take_presence(cursor))
	{
		cl_value value;

		if (node->leaf == NULL)
		{
			push_nested(state, node, cursor);
			return;
		}
		value = packed_take_scalar(cursor, node->kind);
		json = json_leaf(node, &value);
	}
	pushJsonbValue(state, role, &json);
}

static void
push_member(JsonbParseState **state, JsonbValue key, const JsonNode *node, const char **cursor)
{
	pushJsonbValue(state, WJB_KEY, &key);
	push_item(state, WJB_VALUE, node, cursor);
}

static JsonbValue *
push_struct(JsonbParseState **state, const JsonNode *node, const char **cursor)
{
	pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < node->num_children; i++)
		push_member(state, json_text(node, node->children[i].name), &node->children[i], cursor);
	return pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

static JsonbValue *
push_string_map(JsonbParseState **state, const JsonNode *node, const char **cursor)
{
	pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (uint32 count = packed_take_count(cursor); count > 0; count--)
	{
		if (!packed_take_presence(cursor))
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			        errmsg("map in column \"%s\" has a null key", node->column));
		push_member(state, json_text(node, packed_take_scalar(cursor, CL_KIND_BYTES).bytes),
		            &node->children[1], cursor);
	}
	return pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

static JsonbValue *
push_nested(JsonbParseState **state, const JsonNode *node, const char **cursor)
{
	check_stack_depth();
	if (node->id == CL_STRUCT)
		return push_struct(state, node, cursor);
	if (node->id == CL_MAP && node->children[0].id == CL_STRING)
		return push_string_map(state, node, cursor);

	pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
	for (uint32 count = packed_take_count(cursor); count > 0; count--)
	{
		if (node->id == CL_LIST)
			push_item(state, WJB_ELEM, &node->children[0], cursor);
		else
		{
			pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
			push_member(state, json_cstring("key"), &node->children[0], cursor);
			push_member(state, json_cstring("value"), &node->children[1], cursor);
			pushJsonbValue(state, WJB_END_OBJECT, NULL);
		}
	}
	return pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

static Datum
read_json(const DatumReader *reader, const cl_value *value)
{
	JsonbParseState *state = NULL;
	const char *cursor = value->bytes.data;
	Jsonb *result = JsonbValueToJsonb(push_nested(&state, reader->state, &cursor));

	if (reader->type == JSONOID)
		return CStringGetTextDatum(JsonbToCString(NULL, &result->root, VARSIZE(result)));
	return JsonbPGetDatum(result);
}

static void
init_node(JsonNode *node, const char *column, const cl_field *field)
{
	const cl_type *stored = &field->type;

	check_stack_depth();
	*node = (JsonNode){.column = column,
	                   .id = stored->id,
	                   .kind = cl_type_kind(stored),
	                   .num_children = stored->num_children};
	if (is_nested(stored))
	{
		node->children = palloc(stored->num_children * sizeof(JsonNode));
		for (int i = 0; i < stored->num_children; i++)
		{
			const char *name = stored->children[i].name;

			init_node(&node->children[i], column, &stored->children[i]);
			node->children[i].name = (cl_bytes){strlen(name), name};
		}
	}
	else
	{
		Oid type;
		int32 typmod;
		cl_type read_as;

		natural_type(stored, &type, &typmod);
		node->leaf = datum_reader_create(column, field, type, typmod, &read_as);
	}
}

void
json_reader_init(DatumReader *reader, const cl_field *nested)
{
	reader->read = read_json;
	reader->state = palloc(sizeof(JsonNode));
	init_node(reader->state, reader->column, nested);
}
