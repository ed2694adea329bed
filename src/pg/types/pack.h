/* Builds the packed bytes of a nested value, which core/base/packed.h lays out. */
#pragma once

#include "lib/stringinfo.h"

#include "pg/types/internal.h"

/* Writes an element or a field. */
typedef struct ItemWriter
{
	DatumWriter *writer;
	cl_kind kind;
	bool nested;
	bool nullable;
} ItemWriter;

extern ItemWriter item_writer(const char *column, const cl_field *stored, Oid type, int32 typmod);

extern void pack_count(StringInfo packed, uint32 count);

/* Adds the byte that starts an item. A NULL that `nullable` forbids is an error. */
extern void pack_presence(StringInfo packed, const char *column, bool nullable, bool is_null);

extern void pack_item(StringInfo packed, const ItemWriter *item, Datum datum, bool is_null);
