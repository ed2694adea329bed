/* carbonlake.load() */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/load/load.h"
#include "pg/load/rejects.h"
#include "pg/maintenance/journal.h"
#include "pg/maintenance/progress.h"
#include "pg/names.h"
#include "pg/native/changes.h"
#include "pg/native/temporary.h"
#include "pg/overwrite/overwrite.h"
#include "pg/store/access.h"
#include "pg/write/transaction.h"

#define MAX_SHOWN_BYTES 100

PG_FUNCTION_INFO_V1(carbonlake_load);

char *
load_printable(cl_bytes text, size_t max_bytes)
{
	size_t size = Min(text.size, max_bytes);
	char *copy = palloc0(size + 1);

	for (size_t i = 0; i < size; i++)
		copy[i] = text.data[i] != '\0' ? text.data[i] : (char) '?';
	return lake_printable(copy);
}

static void
describe_position(void *argument)
{
	const Load *load = argument;
	const LoadPosition *at = &load->position;
	StringInfoData text;

	if (at->file == NULL)
		return;
	initStringInfo(&text);
	appendStringInfo(&text, "file \"%s\"", at->file);
	if (at->line > 0)
		appendStringInfo(&text, ", %s " INT64_FORMAT, at->unit, at->line);
	if (at->column != NULL)
		appendStringInfo(&text, ", column %s", at->column->name);
	if (at->value.data != NULL)
	{
		appendStringInfo(&text, ": \"%s%s\"", load_printable(at->value, MAX_SHOWN_BYTES),
		                 at->value.size > MAX_SHOWN_BYTES ? "..." : "");
		load->input->suggest(load->input);
	}
	if (load->num_rejected > 0 && !rejects_have_room(load))
		appendStringInfo(&text, ", with max_errors (" INT64_FORMAT ") used up", load->num_rejected);
	errcontext("%s", text.data);
}

/* An error that was caught, here or in a trigger, has ended the report. */
static void
report_progress(const Load *load)
{
	progress_resume(RelationGetRelid(load->relation));
	progress_set(PROGRESS_FILES_DONE,
	             load->step == INPUT_END ? load->input->num_files : load->position.file_index);
	progress_set(PROGRESS_BYTES_DONE, load->input->read_bytes);
	progress_set(PROGRESS_ROWS_DONE, load->num_loaded);
	progress_set(PROGRESS_ROWS_SKIPPED, load->num_rejected);
}

static void
begin_progress(const Load *load)
{
	progress_begin(RelationGetRelid(load->relation), TASK_LOAD);
	progress_phase(PHASE_READING);
	progress_set(PROGRESS_FILES_TOTAL, load->input->num_files);
	progress_set(PROGRESS_BYTES_TOTAL, load->input->size_bytes);
}

void
load_leave_value(Load *load)
{
	load->position.column = NULL;
	load->position.value.data = NULL;
}

bool
load_next_row(Load *load)
{
	CHECK_FOR_INTERRUPTS();
	load_leave_value(load);
	MemoryContextReset(load->row_context);
	load->step = load->input->next(load->input);
	report_progress(load);
	if (load->step == INPUT_END)
		progress_phase(PHASE_WRITING);
	return load->step == INPUT_ROW;
}

Datum
load_finish_value(Load *load, int index, bool *is_null)
{
	load_leave_value(load);
	load->position.column = load->input->columns[index];
	return load->input->finish(load->input, index, is_null);
}

/* The columns are checked once they are known. */
static bool
may_load(Oid relid, bool overwrite)
{
	if (overwrite && pg_class_aclcheck(relid, GetUserId(), ACL_DELETE) != ACLCHECK_OK)
		return false;
	return pg_class_aclcheck(relid, GetUserId(), ACL_INSERT) == ACLCHECK_OK ||
	       pg_attribute_aclcheck_all(relid, GetUserId(), ACL_INSERT, ACLMASK_ANY) == ACLCHECK_OK;
}

static Relation
open_loaded_table(Oid relid, bool overwrite)
{
	Relation relation;
	char kind;

	/* Checked before locking, so that a stranger cannot block the table. */
	if (!may_load(relid, overwrite))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
		               get_rel_name(relid));
	relation = relation_open(relid, RowExclusiveLock);
	kind = relation->rd_rel->relkind;
	if (kind == RELKIND_MATVIEW)
		ereport(
		    ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		    errmsg("cannot change materialized view \"%s\"", RelationGetRelationName(relation)));
	if (kind != RELKIND_PARTITIONED_TABLE && !foreign_is_table(relation) &&
	    !native_is_table(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is not a lake table", RelationGetRelationName(relation)),
		        kind == RELKIND_RELATION ? errhint("Use COPY.") : 0);
	temporary_check_ours(relation);
	if (check_enable_rls(relid, InvalidOid, false) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("carbonlake.load() is not supported with row-level security"),
		        errhint("As with COPY FROM, use INSERT statements instead."));
	return relation;
}

static Input *
open_input(Load *load, const char *path)
{
	const char *key = location_key(path, load->options.server, LOCATION_READ);
	cl_load_files **files = LAKE_OWNER(cl_load_files, CurrentMemoryContext);
	cl_load_info info;

	lake_check(cl_load_files_find(key, load->options.format, files, &info));
	return info.format == CL_LOAD_CSV ? csv_input_open(load, *files, &info)
	                                  : parquet_input_open(load, key);
}

/* Unlike TRUNCATE, this leaves the old rows readable meanwhile. It drops whole files unread. */
static void
delete_rows(const Load *load, const char *only)
{
	const char *sql = psprintf("DELETE FROM %s%s", only, qualified_name(load->relation));

	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
}

static void
prepare_table(const Load *load, bool overwrite)
{
	Relation relation = load->relation;

	if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		if (overwrite)
			delete_rows(load, "");
	}
	else if (overwrite)
	{
		writes_note_overwrite(overwrite_begin(relation), NULL);
		PopActiveSnapshot();
		delete_rows(load, "ONLY ");
	}
	else if (native_is_table(relation))
		writes_require_files(changes_open_for_insert(relation));
	CommandCounterIncrement();
}

static void
insert_rows(Load *load)
{
	ErrorContextCallback context = {error_context_stack, describe_position, load};
	CommandId first_command = GetCurrentCommandId(true);

	error_context_stack = &context;
	begin_progress(load);
	for (load_next_row(load); load->step == INPUT_COLUMNS; CommandCounterIncrement())
	{
		MemoryContext part = AllocSetContextCreate(CurrentMemoryContext, "carbonlake load part",
		                                           ALLOCSET_DEFAULT_SIZES);
		MemoryContext previous = MemoryContextSwitchTo(part);

		load_check_columns(load);
		if (!direct_insert_rows(load))
			plan_insert_rows(load);
		MemoryContextSwitchTo(previous);
		MemoryContextDelete(part);
	}
	error_context_stack = context.previous;
	transaction_end_loads(first_command);
	progress_end();
}

static void
report_outcome(const Load *load)
{
	if (load->num_rejected > 0)
		ereport(WARNING,
		        errmsg_plural("skipped %lld bad row", "skipped %lld bad rows", load->num_rejected,
		                      (long long) load->num_rejected),
		        errhint("See the table carbonlake.rejected_rows."));
	if (load->relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		journal_record(&(JournalEntry){.relid = RelationGetRelid(load->relation),
		                               .task = TASK_LOAD,
		                               .started_at = load->started_at,
		                               .num_rows = load->num_loaded});
}

Datum
carbonlake_load(PG_FUNCTION_ARGS)
{
	/* Deleting this closes the files, and stops the threads that parse them. */
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Load load = {.started_at = GetCurrentTimestamp()};

	require_argument(fcinfo, 0, "tbl");
	require_argument(fcinfo, 1, "path");
	require_argument(fcinfo, 2, "overwrite");
	PreventCommandIfReadOnly("carbonlake.load()");
	PreventCommandIfParallelMode("carbonlake.load()");
	load.options = load_parse_options(PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	load.relation = open_loaded_table(PG_GETARG_OID(0), PG_GETARG_BOOL(2));
	load.row_context =
	    AllocSetContextCreate(context, "carbonlake load row", ALLOCSET_DEFAULT_SIZES);
	load_describe_columns(&load);
	load.input = open_input(&load, optional_text(fcinfo, 1));

	prepare_table(&load, PG_GETARG_BOOL(2));
	insert_rows(&load);
	report_outcome(&load);

	relation_close(load.relation, NoLock);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	PG_RETURN_INT64(load.num_loaded);
}
