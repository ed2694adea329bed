#include "postgres.h"

#include "access/xact.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/lake.h"
#include "pg/native/source.h"
#include "pg/native/write_setup.h"

#define MAX_KEPT_SETUPS 64

typedef struct KeptSetup
{
	pg_uuid_t uuid;
	bool in_use; /* By the current transaction. */
	MemoryContext context;
	WriteSetup *setup;
} KeptSetup;

static KeptSetup kept[MAX_KEPT_SETUPS];
static int num_kept;

/* A column's type may be made of any others, so any change of a relation or a type outdates all. */
static bool is_outdated;

static void
relation_changed(Datum unused, Oid relid)
{
	is_outdated = true;
}

static void
type_changed(Datum unused, int cache, uint32 hash)
{
	is_outdated = true;
}

static void
watch_catalogs(void)
{
	static bool watching;

	if (watching)
		return;
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(TYPEOID, type_changed, 0);
	watching = true;
}

/* Returns whether what is kept is up to date afterwards. */
static bool
forget_outdated(void)
{
	if (!is_outdated)
		return true;
	for (int i = 0; i < num_kept; i++)
	{
		if (kept[i].in_use)
			return false;
	}
	while (num_kept > 0)
		MemoryContextDelete(kept[--num_kept].context);
	is_outdated = false;
	return true;
}

static const char *
copy_text(const char *text)
{
	return text != NULL ? pstrdup(text) : NULL;
}

/* A snapshot's own schema would keep all its files in memory. */
static const cl_field *
copy_fields(int count, const cl_field *fields)
{
	cl_field *copy = palloc(count * sizeof(cl_field));

	for (int i = 0; i < count; i++)
	{
		const cl_type *type = &fields[i].type;

		copy[i] = fields[i];
		copy[i].name = copy_text(fields[i].name);
		copy[i].physical_name = copy_text(fields[i].physical_name);
		copy[i].pg_type = copy_text(fields[i].pg_type);
		copy[i].type.children =
		    type->num_children > 0 ? copy_fields(type->num_children, type->children) : NULL;
	}
	return copy;
}

static const cl_schema *
copy_schema(const cl_schema *schema)
{
	cl_schema *copy = palloc(sizeof(cl_schema));

	*copy = (cl_schema){schema->num_fields, copy_fields(schema->num_fields, schema->fields)};
	return copy;
}

/* An adopted table's own metadata comes before the options. */
static void
follow_rules(WriteSetup *setup, const cl_snapshot *newest)
{
	cl_write_options *options = &setup->options.write;
	cl_write_rules rules;
	int *fields;

	lake_check(cl_snapshot_write_rules(newest, false, &rules));
	fields = palloc(rules.num_partition_fields * sizeof(int));
	for (int i = 0; i < rules.num_partition_fields; i++)
		fields[i] = rules.partition_fields[i];
	options->partition_columns = (cl_field_list){rules.num_partition_fields, fields};
	options->deletion_vectors = options->deletion_vectors && !rules.vectors_declined;
	if (rules.num_rules > 0)
		setup->rules = rules_create(copy_schema(cl_snapshot_schema(newest)), &rules);
}

/* In a new child of writes_context(), which `context` is set to. */
static WriteSetup *
make_setup(Relation relation, TableChanges *changes, MemoryContext *context)
{
	const cl_snapshot *newest = changes_newest(changes);
	MemoryContext previous;
	WriteSetup *setup;

	*context =
	    AllocSetContextCreate(writes_context(), "carbonlake setup", ALLOCSET_START_SMALL_SIZES);
	previous = MemoryContextSwitchTo(*context);
	setup = palloc0(sizeof(WriteSetup));
	setup->schema = copy_schema(changes_schema(changes));
	setup->options = options_read(relation, setup->schema);
	if (newest != NULL)
		follow_rules(setup, newest);
	setup->codec = codec_create(RelationGetDescr(relation), setup->schema,
	                            source_map_fields(relation, setup->schema));
	MemoryContextSwitchTo(previous);
	return setup;
}

static void
keep_setup(WriteSetup *setup, MemoryContext context, const NativeTable *table)
{
	cl_pending **model = LAKE_OWNER(cl_pending, context);
	cl_write_options options = setup->options.write;

	options.location = table->path;
	options.file_prefix = "";
	lake_check(cl_pending_create(setup->schema, &options, model));
	setup->model = *model;
	MemoryContextSetParent(context, TopMemoryContext);
	kept[num_kept++] = (KeptSetup){table->uuid, true, context, setup};
}

const WriteSetup *
write_setup_open(Relation relation, TableChanges *changes)
{
	MemoryContext context;
	WriteSetup *setup;

	watch_catalogs();
	if (changes->shape != NULL || !forget_outdated())
		return make_setup(relation, changes, &context);

	/* A rollback would release the lock, and the columns are then compared with this version's. */
	if (IsSubTransaction())
		(void) changes_newest(changes);
	for (int i = 0; i < num_kept && !is_outdated; i++)
	{
		if (memcmp(&kept[i].uuid, &changes->table->uuid, UUID_LEN) == 0)
		{
			kept[i].in_use = true;
			return kept[i].setup;
		}
	}
	setup = make_setup(relation, changes, &context);
	if (num_kept < MAX_KEPT_SETUPS)
		keep_setup(setup, context, changes->table);
	return setup;
}

void
write_setup_end_transaction(void)
{
	for (int i = 0; i < num_kept; i++)
	{
		if (kept[i].in_use)
			codec_forget_row(kept[i].setup->codec);
		kept[i].in_use = false;
	}
	(void) forget_outdated();
}
