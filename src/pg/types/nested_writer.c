/* Packs arrays as lists, and composite values as structs. */
#include "postgres.h"

#include "access/htup_details.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/types/internal.h"

typedef struct ItemWriter
{
	DatumWriter *writer;
	cl_kind kind;
	bool nested;
} ItemWriter;

typedef struct ArrayWriter
{
	ItemWriter element;
	ArrayMetaState layout;
} ArrayWriter;

typedef struct CompositeWriter
{
	TupleDesc descriptor;
	int num_fields;
	ItemWriter *fields;
	int *attributes; /* For each field, an index into `descriptor`, or -1. */
} CompositeWriter;

static ItemWriter
item_writer(const char *column, const cl_field *stored, Oid type, int32 typmod)
{
	return (ItemWriter){datum_writer_create(column, stored, type, typmod),
	                    cl_type_kind(&stored->type), is_nested(&stored->type)};
}

static void
append_raw(StringInfo packed, const void *data, size_t size_bytes)
{
	appendBinaryStringInfoNT(packed, data, (int) size_bytes);
}

static void
append_count(StringInfo packed, uint32 count)
{
	append_raw(packed, &count, sizeof(count));
}

static void
append_item(StringInfo packed, const ItemWriter *item, Datum datum, bool is_null)
{
	cl_value value;

	appendStringInfoCharMacro(packed, is_null ? 0 : 1);
	if (is_null)
		return;
	datum_write(item->writer, datum, &value);
	if (item->kind == CL_KIND_BYTES)
	{
		if (!item->nested)
			append_count(packed, value.bytes.size);
		append_raw(packed, value.bytes.data, value.bytes.size);
	}
	else if (item->kind == CL_KIND_INT128)
		append_raw(packed, &value.int128, sizeof(value.int128));
	else
		append_raw(packed, &value.int64, sizeof(value.int64));
}

static void
write_array(const DatumWriter *writer, Datum datum, cl_value *out)
{
	ArrayWriter *state = writer->state;
	ArrayType *array = DatumGetArrayTypeP(datum);
	ArrayIterator iterator;
	StringInfoData packed;
	Datum element;
	bool is_null;

	if (ARR_NDIM(array) > 1 || (ARR_NDIM(array) == 1 && ARR_LBOUND(array)[0] != 1))
		ereport(
		    ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		    ARR_NDIM(array) > 1
		        ? errmsg("cannot store a multidimensional array in column \"%s\" of a lake table",
		                 writer->column)
		        : errmsg("cannot store an array with lower bound %d in column \"%s\" of a lake "
		                 "table",
		                 ARR_LBOUND(array)[0], writer->column),
		    errdetail("A Delta array has one dimension, whose subscripts start at 1."));

	initStringInfo(&packed);
	append_count(&packed, ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0]);
	iterator = array_create_iterator(array, 0, &state->layout);
	while (array_iterate(iterator, &element, &is_null))
	{
		CHECK_FOR_INTERRUPTS();
		append_item(&packed, &state->element, element, is_null);
	}
	array_free_iterator(iterator);
	out->bytes = (cl_bytes){packed.len, packed.data};
}

void
array_writer_init(DatumWriter *writer, const cl_field *list)
{
	ArrayWriter *state = palloc0(sizeof(ArrayWriter));
	ArrayMetaState *layout = &state->layout;
	cl_field element = list_element(list);

	layout->element_type = array_element_type(writer->type);
	get_typlenbyvalalign(layout->element_type, &layout->typlen, &layout->typbyval,
	                     &layout->typalign);
	state->element = item_writer(writer->column, &element, layout->element_type, writer->typmod);
	writer->write = write_array;
	writer->state = state;
}

static void
write_composite(const DatumWriter *writer, Datum datum, cl_value *out)
{
	const CompositeWriter *state = writer->state;
	HeapTupleHeader header = DatumGetHeapTupleHeader(datum);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(state->descriptor->natts * sizeof(Datum));
	bool *nulls = palloc(state->descriptor->natts * sizeof(bool));
	StringInfoData packed;

	heap_deform_tuple(&tuple, state->descriptor, values, nulls);
	initStringInfo(&packed);
	for (int i = 0; i < state->num_fields; i++)
	{
		int attribute = state->attributes[i];
		bool is_null = attribute < 0 || nulls[attribute];

		append_item(&packed, &state->fields[i], is_null ? 0 : values[attribute], is_null);
	}
	out->bytes = (cl_bytes){packed.len, packed.data};
}

void
composite_writer_init(DatumWriter *writer, const cl_field *structure)
{
	CompositeWriter *state = palloc(sizeof(CompositeWriter));

	state->descriptor = lookup_rowtype_tupdesc_copy(writer->type, -1);
	state->num_fields = structure->type.num_children;
	state->fields = palloc0(state->num_fields * sizeof(ItemWriter));
	state->attributes = match_attributes(writer->column, structure, state->descriptor);
	for (int i = 0; i < state->num_fields; i++)
	{
		Form_pg_attribute attribute;

		if (state->attributes[i] < 0)
			continue;
		attribute = TupleDescAttr(state->descriptor, state->attributes[i]);
		state->fields[i] =
		    item_writer(psprintf("%s.%s", writer->column, NameStr(attribute->attname)),
		                &structure->type.children[i], attribute->atttypid, attribute->atttypmod);
	}
	writer->write = write_composite;
	writer->state = state;
}
