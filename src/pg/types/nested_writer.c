/* Packs arrays as lists, and composite values as structs. */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/types/pack.h"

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

ItemWriter
item_writer(const char *column, const cl_field *stored, Oid type, int32 typmod)
{
	return (ItemWriter){datum_writer_create(column, stored, type, typmod),
	                    cl_type_kind(&stored->type), is_nested(&stored->type), stored->nullable};
}

static void
append_raw(StringInfo packed, const void *data, size_t size_bytes)
{
	appendBinaryStringInfoNT(packed, data, (int) size_bytes);
}

void
pack_count(StringInfo packed, uint32 count)
{
	append_raw(packed, &count, sizeof(count));
}

void
pack_presence(StringInfo packed, const char *column, bool nullable, bool is_null)
{
	if (unlikely(is_null && !nullable))
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
		        errmsg("null value within column \"%s\" violates the Delta table's not-null "
		               "constraint",
		               column));
	appendStringInfoCharMacro(packed, is_null ? 0 : 1);
}

void
pack_item(StringInfo packed, const ItemWriter *item, Datum datum, bool is_null)
{
	cl_value value;

	pack_presence(packed, item->writer->column, item->nullable, is_null);
	if (is_null)
		return;
	datum_write(item->writer, datum, &value);
	if (item->kind == CL_KIND_BYTES)
	{
		if (!item->nested)
			pack_count(packed, value.bytes.size);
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
	pack_count(&packed, ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0]);
	iterator = array_create_iterator(array, 0, &state->layout);
	while (array_iterate(iterator, &element, &is_null))
	{
		CHECK_FOR_INTERRUPTS();
		pack_item(&packed, &state->element, element, is_null);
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
	writer->partial = state->element.writer->partial;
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

		if (attribute < 0)
			pack_presence(&packed, writer->column, state->fields[i].nullable, true);
		else
			pack_item(&packed, &state->fields[i], values[attribute], nulls[attribute]);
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
		{
			state->fields[i].nullable = structure->type.children[i].nullable;
			writer->partial = true;
			continue;
		}
		attribute = TupleDescAttr(state->descriptor, state->attributes[i]);
		state->fields[i] =
		    item_writer(psprintf("%s.%s", writer->column, NameStr(attribute->attname)),
		                &structure->type.children[i], attribute->atttypid, attribute->atttypmod);
		writer->partial |= state->fields[i].writer->partial;
	}
	writer->write = write_composite;
	writer->state = state;
}
