#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "carbonlake/history.h"
#include "pg/lake.h"
#include "pg/stream/mark.h"
#include "pg/stream/tail.h"

#define PARAMETER "carbonlake.tail"

/* Inside another parameter's text, the quotes would have backslashes. */
#define PARAMETER_IN_JSON "\"" PARAMETER "\":\""

/* The places of a mark's numbers. */
enum
{
	MARK_TIME,
	MARK_END_POSITION,
	MARK_FIRST_RUNNING
};

struct TailMark
{
	int count;
	int64 numbers[FLEXIBLE_ARRAY_MEMBER];
};

static const char *
describe_snapshot(Snapshot snapshot)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, INT64_FORMAT " " INT64_FORMAT, GetCurrentTimestamp(),
	                 tail_position_of(snapshot->xmax));
	for (uint32 i = 0; i < snapshot->xcnt; i++)
		appendStringInfo(&text, " " INT64_FORMAT, tail_position_of(snapshot->xip[i]));
	return MemoryContextStrdup(writes_context(), text.data);
}

void
mark_version(TableWrites *writes, Snapshot emptied)
{
	writes_set_parameter(writes, PARAMETER, emptied != NULL ? describe_snapshot(emptied) : "some");
}

/* Reads up to the closing quote. NULL unless it finds a snapshot there. */
static TailMark *
parse_mark(const char *text)
{
	size_t size = strspn(text, "0123456789 ");
	const char *end = text + size;
	TailMark *mark = palloc0(offsetof(TailMark, numbers) + (size / 2 + 1) * sizeof(int64));

	while (text < end)
	{
		char *next;

		errno = 0;
		mark->numbers[mark->count++] = strtoi64(text, &next, 10);
		if (errno != 0 || next == text)
			return NULL;
		text = next;
	}
	return *text == '"' && mark->count >= MARK_FIRST_RUNNING ? mark : NULL;
}

/* From here on the log is another server's, whose transaction ids say nothing of ours. */
static bool
changes_owner(const cl_history_entry *entry)
{
	return entry->operation != NULL &&
	       (strcmp(entry->operation, "ADOPT") == 0 || strcmp(entry->operation, "RECLAIM") == 0);
}

const TailMark *
mark_find(const cl_snapshot *newest, int64 num_versions, bool *is_exact)
{
	cl_history **history = LAKE_OWNER(cl_history, CurrentMemoryContext);
	const TailMark *found = NULL;
	size_t size_bytes;
	int64 size;
	bool is_trusted;

	lake_check(cl_history_open(newest, NULL, history));
	size = cl_history_size(*history);
	*is_exact = is_trusted = size >= num_versions;
	for (int64 i = Max(size - num_versions, 0); i < size; i++)
	{
		cl_history_entry entry;
		const TailMark *mark;
		const char *text;

		CHECK_FOR_INTERRUPTS();
		lake_check(cl_history_read(*history, i, &entry));
		is_trusted = is_trusted && !changes_owner(&entry);
		text = strstr(entry.parameters_json ? entry.parameters_json : "", PARAMETER_IN_JSON);
		if (text == NULL)
			continue;
		mark = is_trusted ? parse_mark(text + strlen(PARAMETER_IN_JSON)) : NULL;
		*is_exact = mark != NULL;
		found = mark != NULL ? mark : found;
	}
	if (found == NULL)
		return NULL;
	size_bytes = offsetof(TailMark, numbers) + found->count * sizeof(int64);
	return memcpy(MemoryContextAlloc(writes_context(), size_bytes), found, size_bytes);
}

bool
mark_covers(const TailMark *mark, int64 position, TimestampTz stored_at)
{
	if (stored_at > mark->numbers[MARK_TIME] || position >= mark->numbers[MARK_END_POSITION])
		return false;
	for (int i = MARK_FIRST_RUNNING; i < mark->count; i++)
	{
		if (position >> TAIL_NUMBER_BITS == mark->numbers[i] >> TAIL_NUMBER_BITS)
			return false;
	}
	return true;
}
