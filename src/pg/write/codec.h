/* Converts whole rows between slots and the core's values. */
#pragma once

#include "executor/tuptable.h"

#include "carbonlake.h"
#include "carbonlake/tail.h"

typedef struct RowCodec RowCodec;

/*
 * Lives in the current memory context. `fields` is as LakeSource.fields; it and the schema must
 * outlive the codec. The descriptor need not.
 */
extern RowCodec *codec_create(TupleDesc descriptor, const cl_schema *schema, const int *fields);

/*
 * A value for each field, NULL where no attribute has it. The caller may change them. They point
 * into the slot, and last until the next call on the codec.
 */
extern cl_value *codec_encode(RowCodec *codec, TupleTableSlot *slot);

/*
 * Stores a row in a slot, which gets its own copy. Each field must be held as its attribute's type
 * reads it, without widening. Attributes without a field are NULL.
 */
extern void codec_decode(RowCodec *codec, const cl_value *row, TupleTableSlot *slot);

/* Frees what the last row took. Cannot fail. */
extern void codec_forget_row(RowCodec *codec);

/* How a streaming table's tail stores such rows. Points to `fields`, and into the current context.
 */
extern cl_tail_format codec_describe_tail(TupleDesc descriptor, const cl_schema *schema,
                                          const int *fields);

/* The same, for as long as the codec lasts. */
extern const cl_tail_format *codec_tail_format(RowCodec *codec);
