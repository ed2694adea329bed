/* Shows the tail to queries, and measures it. Both read only what is new to this backend. */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "carbonlake/columns.h"
#include "pg/lake.h"
#include "pg/native/changes.h"
#include "pg/native/log.h"
#include "pg/stream/stream.h"
#include "pg/stream/tail.h"
#include "pg/stream/tail_rows.h"
#include "pg/write/codec.h"
#include "pg/write/tid.h"

#define NO_BACKLOG ((StreamBacklog){.oldest = DT_NOEND})

/* The totals of a table's rows before a settled position. */
typedef struct Tally
{
	pg_uuid_t uuid;
	int64 generation;
	int64 end_position;
	StreamBacklog backlog;
} Tally;

static HTAB *tallies;

static void
append_row(cl_tail *tail, TailRow *row)
{
	struct varlena *content = PG_DETOAST_DATUM_PACKED(row->content);
	cl_bytes stored = {.size = VARSIZE_ANY_EXHDR(content), .data = VARDATA_ANY(content)};

	lake_check(cl_tail_append(tail, row->position, tid_arrival_of_tail_row(&row->tid), stored));
	if (PointerGetDatum(content) != row->content)
		pfree(content);
}

/* Only with this Delta feature can an old snapshot read files after a column has changed type. */
static void
check_not_widened(Relation relation, const NativeTable *table, Snapshot snapshot,
                  const cl_snapshot *present)
{
	const cl_snapshot *past;

	if (present == NULL || cl_snapshot_property(present, "delta.enableTypeWidening") == NULL ||
	    stream_backlog_of(table, snapshot).num_rows == 0)
		return;
	past = log_open_snapshot(table, catalog_find_version(table, snapshot, NULL).version);
	if (!cl_snapshot_same_columns(past, present))
		tail_row_report_conflict(relation);
}

void
stream_add_to_source(Relation relation, const NativeTable *table, Snapshot snapshot,
                     LakeSource *source)
{
	cl_tail_format format;
	cl_tail **tail;
	TailScan scan;

	if (writes_count(changes_writes(relation)).replaced ||
	    !tail_begin(&scan, table, snapshot, relation))
		return;
	check_not_widened(relation, table, scan.snapshot, source->snapshot);
	format = codec_describe_tail(RelationGetDescr(relation), source->schema, source->fields);
	tail = LAKE_OWNER(cl_tail, CurrentMemoryContext);

	/* Without MVCC, a handover could commit in the middle of the scan. */
	lake_check(cl_tail_open(&format, table->uuid_text, tail_generation_name(&scan),
	                        IsMVCCSnapshot(scan.snapshot) ? scan.settled : 0, tail));
	tail_seek(&scan, cl_tail_first_wanted(*tail));
	while (tail_next(&scan))
		append_row(*tail, &scan.row);
	tail_end(&scan);
	lake_check(cl_source_add_tail(source->source, *tail));
}

static Tally *
find_tally(const NativeTable *table)
{
	Tally *tally;
	bool found;

	if (tallies == NULL)
	{
		HASHCTL control = {.keysize = sizeof(pg_uuid_t), .entrysize = sizeof(Tally)};

		tallies = hash_create("carbonlake tail tallies", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	tally = hash_search(tallies, &table->uuid, HASH_ENTER, &found);
	if (!found)
		*tally = (Tally){.uuid = table->uuid, .backlog = NO_BACKLOG};
	return tally;
}

StreamBacklog
stream_backlog_of(const NativeTable *table, Snapshot snapshot)
{
	StreamBacklog backlog;
	TailScan scan;
	Tally tally;

	if (!tail_begin(&scan, table, snapshot, NULL))
		return NO_BACKLOG;
	tally = *find_tally(table);
	if (tally.generation != scan.generation || tally.end_position > scan.settled)
		tally = (Tally){.uuid = table->uuid, .generation = scan.generation, .backlog = NO_BACKLOG};

	backlog = tally.backlog;
	tail_seek(&scan, tally.end_position);
	while (tail_next(&scan))
	{
		backlog.num_rows++;
		backlog.size_bytes += (int64) toast_raw_datum_size(scan.row.content);
		backlog.oldest = Min(backlog.oldest, scan.row.stored_at);
		if (scan.row.position < scan.settled)
			tally.backlog = backlog;
	}
	tail_end(&scan);

	tally.end_position = scan.settled;
	if (scan.settled > 0 &&
	    (IsMVCCSnapshot(scan.snapshot) || tail_generation(table, NULL) == scan.generation))
		*find_tally(table) = tally;
	return backlog;
}

StreamBacklog
stream_backlog(Oid relid, Snapshot snapshot)
{
	const NativeTable *table = catalog_find_table(relid);

	return table != NULL ? stream_backlog_of(table, snapshot) : NO_BACKLOG;
}
