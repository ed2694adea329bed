/* Reads lists as arrays, and structs as composite values. */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/int.h"
#include "datatype/timestamp.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/types/internal.h"
#include "pg/types/packed.h"

/* Reads an element or a field. The core widens whole columns only, so these are widened here. */
typedef struct ItemReader
{
	DatumReader *reader;
	cl_type stored;
	cl_type read_as;
	cl_kind stored_kind;
	cl_kind read_kind;
} ItemReader;

/* Starts the state of both kinds of reader. */
typedef struct NestedReader
{
	Datum (*take)(const DatumReader *reader, const char **cursor);
} NestedReader;

typedef struct ArrayReader
{
	NestedReader base;
	ItemReader element;
	ArrayMetaState layout;
} ArrayReader;

typedef struct CompositeReader
{
	NestedReader base;
	TupleDesc descriptor;
	cl_type stored;
	ItemReader *fields;
	int *attributes; /* For each field, an index into `descriptor`, or -1. */
} CompositeReader;

static ItemReader
item_reader(const char *column, const cl_field *stored, Oid type, int32 typmod)
{
	ItemReader item = {.stored = stored->type, .stored_kind = cl_type_kind(&stored->type)};

	item.reader = datum_reader_create(column, stored, type, typmod, &item.read_as);
	item.read_kind = cl_type_kind(&item.read_as);
	return item;
}

static void
skip_value(const cl_type *type, const char **cursor)
{
	uint32 count;

	if (!is_nested(type))
	{
		packed_take_scalar(cursor, cl_type_kind(type));
		return;
	}
	check_stack_depth();
	for (count = type->id == CL_STRUCT ? 1 : packed_take_count(cursor); count > 0; count--)
	{
		for (int i = 0; i < type->num_children; i++)
		{
			if (packed_take_presence(cursor))
				skip_value(&type->children[i].type, cursor);
		}
	}
}

/* A value that is too large for its stored type becomes one that the reader rejects. */
static void
widen_decimal(const ItemReader *item, cl_value *value)
{
	int128 unscaled = item->stored_kind == CL_KIND_INT128 ? value->int128 : value->int64;
	int shift = item->read_as.scale - item->stored.scale;
	int128 limit = power_of_ten(item->read_as.precision - shift);

	unscaled = Max(Min(unscaled, limit), -limit) * power_of_ten(shift);
	if (item->read_kind == CL_KIND_INT128)
		value->int128 = unscaled;
	else
		value->int64 = (int64) unscaled;
}

static void
widen(const ItemReader *item, cl_value *value)
{
	if (item->read_as.id == CL_DECIMAL)
	{
		if (item->read_kind != item->stored_kind || item->read_as.scale != item->stored.scale)
			widen_decimal(item, value);
	}
	else if (item->read_kind == CL_KIND_DOUBLE && item->stored_kind == CL_KIND_INT64)
		value->real = (double) value->int64;
	else if (item->stored.id == CL_DATE && item->read_as.id == CL_TIMESTAMP_NTZ &&
	         pg_mul_s64_overflow(value->int64, USECS_PER_DAY, &value->int64))
		value->int64 = PG_INT64_MIN;
}

static Datum
read_nested(const DatumReader *reader, const cl_value *value)
{
	const NestedReader *state = reader->state;
	const char *cursor = value->bytes.data;

	return state->take(reader, &cursor);
}

static Datum
take_value(const ItemReader *item, const char **cursor)
{
	cl_value value = {.is_null = false};

	if (item->reader->read == read_nested)
		return ((const NestedReader *) item->reader->state)->take(item->reader, cursor);
	if (is_nested(&item->stored))
	{
		value.bytes.data = *cursor;
		skip_value(&item->stored, cursor);
		value.bytes.size = *cursor - value.bytes.data;
	}
	else
	{
		value = packed_take_scalar(cursor, item->stored_kind);
		widen(item, &value);
	}
	return datum_read(item->reader, &value);
}

static Datum
take_array(const DatumReader *reader, const char **cursor)
{
	const ArrayReader *state = reader->state;
	const ArrayMetaState *layout = &state->layout;
	uint32 count = packed_take_count(cursor);
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));
	int length = (int) count;
	int lower_bound = 1;

	for (int i = 0; i < length; i++)
	{
		CHECK_FOR_INTERRUPTS();
		nulls[i] = !packed_take_presence(cursor);
		values[i] = nulls[i] ? 0 : take_value(&state->element, cursor);
	}
	return PointerGetDatum(construct_md_array(values, nulls, 1, &length, &lower_bound,
	                                          layout->element_type, layout->typlen,
	                                          layout->typbyval, layout->typalign));
}

void
array_reader_init(DatumReader *reader, const cl_field *list)
{
	ArrayReader *state = palloc0(sizeof(ArrayReader));
	ArrayMetaState *layout = &state->layout;
	cl_field element = list_element(list);

	layout->element_type = array_element_type(reader->type);
	get_typlenbyvalalign(layout->element_type, &layout->typlen, &layout->typbyval,
	                     &layout->typalign);
	state->base.take = take_array;
	state->element = item_reader(psprintf("%s[]", reader->column), &element, layout->element_type,
	                             reader->typmod);
	reader->read = read_nested;
	reader->state = state;
}

static Datum
take_composite(const DatumReader *reader, const char **cursor)
{
	const CompositeReader *state = reader->state;
	int num_attributes = state->descriptor->natts;
	Datum *values = palloc0(num_attributes * sizeof(Datum));
	bool *nulls = memset(palloc(num_attributes * sizeof(bool)), true, num_attributes);

	for (int i = 0; i < state->stored.num_children; i++)
	{
		int attribute = state->attributes[i];

		if (!packed_take_presence(cursor))
			continue;
		if (attribute < 0)
			skip_value(&state->stored.children[i].type, cursor);
		else
		{
			values[attribute] = take_value(&state->fields[i], cursor);
			nulls[attribute] = false;
		}
	}
	return HeapTupleGetDatum(heap_form_tuple(state->descriptor, values, nulls));
}

void
composite_reader_init(DatumReader *reader, const cl_field *structure)
{
	CompositeReader *state = palloc(sizeof(CompositeReader));

	state->base.take = take_composite;
	state->descriptor = lookup_rowtype_tupdesc_copy(reader->type, -1);
	state->stored = structure->type;
	state->fields = palloc0(state->stored.num_children * sizeof(ItemReader));
	state->attributes = match_attributes(reader->column, structure, state->descriptor);
	for (int i = 0; i < state->stored.num_children; i++)
	{
		Form_pg_attribute attribute;

		if (state->attributes[i] < 0)
			continue;
		attribute = TupleDescAttr(state->descriptor, state->attributes[i]);
		state->fields[i] =
		    item_reader(psprintf("%s.%s", reader->column, NameStr(attribute->attname)),
		                &state->stored.children[i], attribute->atttypid, attribute->atttypmod);
	}
	reader->read = read_nested;
	reader->state = state;
}
