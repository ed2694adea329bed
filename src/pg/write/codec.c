#include "postgres.h"

#include "utils/memutils.h"

#include "pg/types/types.h"
#include "pg/write/codec.h"

typedef struct CodecColumn
{
	int attribute; /* Its number less one. */
	int field;
	DatumWriter *writer; /* These two are made on first use. */
	DatumReader *reader;
} CodecColumn;

struct RowCodec
{
	MemoryContext context;
	MemoryContext row_context;
	TupleDesc descriptor;
	const cl_schema *schema;
	const int *fields;
	cl_tail_format tail_format; /* Made on first use. */
	cl_value *values;
	int num_columns;
	CodecColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

RowCodec *
codec_create(TupleDesc descriptor, const cl_schema *schema, const int *fields)
{
	RowCodec *codec =
	    palloc0(offsetof(RowCodec, columns) + descriptor->natts * sizeof(CodecColumn));

	codec->context = CurrentMemoryContext;
	codec->row_context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	codec->descriptor = CreateTupleDescCopy(descriptor);
	codec->schema = schema;
	codec->fields = fields;
	codec->values = palloc0(schema->num_fields * sizeof(cl_value));
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (fields[i] >= 0)
			codec->columns[codec->num_columns++] = (CodecColumn){i, fields[i]};
	}
	return codec;
}

static const DatumWriter *
column_writer(const RowCodec *codec, CodecColumn *column)
{
	if (unlikely(column->writer == NULL))
	{
		Form_pg_attribute attribute = TupleDescAttr(codec->descriptor, column->attribute);
		MemoryContext previous = MemoryContextSwitchTo(codec->context);

		column->writer =
		    datum_writer_create(NameStr(attribute->attname), &codec->schema->fields[column->field],
		                        attribute->atttypid, attribute->atttypmod);
		MemoryContextSwitchTo(previous);
	}
	return column->writer;
}

static const DatumReader *
column_reader(const RowCodec *codec, CodecColumn *column)
{
	if (unlikely(column->reader == NULL))
	{
		Form_pg_attribute attribute = TupleDescAttr(codec->descriptor, column->attribute);
		MemoryContext previous = MemoryContextSwitchTo(codec->context);
		cl_type *read_as = palloc(sizeof(cl_type));

		column->reader =
		    datum_reader_create(NameStr(attribute->attname), &codec->schema->fields[column->field],
		                        attribute->atttypid, attribute->atttypmod, read_as);
		MemoryContextSwitchTo(previous);
	}
	return column->reader;
}

cl_value *
codec_encode(RowCodec *codec, TupleTableSlot *slot)
{
	MemoryContext previous;

	MemoryContextReset(codec->row_context);
	previous = MemoryContextSwitchTo(codec->row_context);
	slot_getallattrs(slot);
	if (codec->num_columns < codec->schema->num_fields)
	{
		for (int i = 0; i < codec->schema->num_fields; i++)
			codec->values[i].is_null = true;
	}
	for (int i = 0; i < codec->num_columns; i++)
	{
		CodecColumn *column = &codec->columns[i];
		const DatumWriter *writer = column_writer(codec, column);
		cl_value *value = &codec->values[column->field];

		value->is_null = slot->tts_isnull[column->attribute];
		if (!value->is_null)
			datum_write(writer, slot->tts_values[column->attribute], value);
	}
	MemoryContextSwitchTo(previous);
	return codec->values;
}

void
codec_decode(RowCodec *codec, const cl_value *row, TupleTableSlot *slot)
{
	MemoryContext previous;

	MemoryContextReset(codec->row_context);
	previous = MemoryContextSwitchTo(codec->row_context);
	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	for (int i = 0; i < codec->num_columns; i++)
	{
		CodecColumn *column = &codec->columns[i];

		if (row[column->field].is_null)
			continue;
		slot->tts_values[column->attribute] =
		    datum_read(column_reader(codec, column), &row[column->field]);
		slot->tts_isnull[column->attribute] = false;
	}
	ExecMaterializeSlot(ExecStoreVirtualTuple(slot));
	MemoryContextSwitchTo(previous);
}

void
codec_forget_row(RowCodec *codec)
{
	MemoryContextReset(codec->row_context);
}

cl_tail_format
codec_describe_tail(TupleDesc descriptor, const cl_schema *schema, const int *fields)
{
	uint8 *kinds = palloc(schema->num_fields);

	for (int i = 0; i < schema->num_fields; i++)
		kinds[i] = cl_type_kind(&schema->fields[i].type);
	return (cl_tail_format){descriptor->natts, fields, schema->num_fields, kinds};
}

const cl_tail_format *
codec_tail_format(RowCodec *codec)
{
	if (codec->tail_format.kinds == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(codec->context);

		codec->tail_format = codec_describe_tail(codec->descriptor, codec->schema, codec->fields);
		MemoryContextSwitchTo(previous);
	}
	return &codec->tail_format;
}
