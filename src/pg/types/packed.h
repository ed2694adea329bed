/* Takes apart the packed bytes of a nested value, which core/base/packed.h lays out. */
#pragma once

#include "carbonlake.h"

/* Each function advances `cursor`. The core made the bytes, so their lengths are trusted. */

static inline void
packed_take(const char **cursor, void *out, size_t size_bytes)
{
	memcpy(out, *cursor, size_bytes);
	*cursor += size_bytes;
}

static inline uint32
packed_take_count(const char **cursor)
{
	uint32 count;

	packed_take(cursor, &count, sizeof(count));
	return count;
}

/* Takes the byte that starts an item. If it says true, a value follows. */
static inline bool
packed_take_presence(const char **cursor)
{
	return *(*cursor)++ != 0;
}

static inline cl_value
packed_take_scalar(const char **cursor, cl_kind kind)
{
	cl_value value = {.is_null = false};

	if (kind == CL_KIND_BYTES)
	{
		value.bytes.size = packed_take_count(cursor);
		value.bytes.data = *cursor;
		*cursor += value.bytes.size;
	}
	else if (kind == CL_KIND_INT128)
		packed_take(cursor, &value.int128, sizeof(value.int128));
	else
		packed_take(cursor, &value.int64, sizeof(value.int64));
	return value;
}
