#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "pg/compat.h"
#include "pg/native/options.h"
#include "pg/native/source.h"

#define DEFAULT_BLOCKLET_ROWS 122880
#define MAX_BLOCKLET_ROWS (1024 * 1024)
#define DEFAULT_FILE_SIZE_BYTES (UINT64CONST(256) << 20)
#define MAX_FILE_SIZE_GB 64
#define MAX_BUCKETS 65536
#define DEFAULT_RETENTION_US (7 * USECS_PER_DAY)
#define MAX_DURATION_YEARS 1000

/* One option's value, and the table that it is for. */
typedef struct OptionInput
{
	const char *name;
	const char *value;
	Relation relation; /* NULL if only the value's form is to be checked. */
	const cl_schema *schema;
	const int *fields;
} OptionInput;

typedef struct OptionKind
{
	const char *name;
	void (*parse)(const OptionInput *input, NativeOptions *out);
} OptionKind;

static void reject_value(const OptionInput *input, const char *detail) pg_attribute_noreturn();

static void
reject_value(const OptionInput *input, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid value for option \"%s\": \"%s\"", input->name, input->value),
	        errdetail_internal("%s", detail));
}

static void
parse_location(const OptionInput *input, NativeOptions *out)
{
	if (!is_absolute_path(input->value) && strstr(input->value, "://") == NULL)
		reject_value(input, "The location must be an absolute path or a URL.");
	out->location = input->value;
}

static void
parse_server(const OptionInput *input, NativeOptions *out)
{
	if (input->value[0] == '\0')
		reject_value(input, "The value must be the name of a foreign server.");
	out->server = input->value;
}

static bool
is_scalar(const OptionInput *input, int field)
{
	return input->schema->fields[field].type.num_children == 0;
}

/* `use` completes "cannot be". */
static int
scalar_field(const OptionInput *input, const char *column, const char *use, bool needs_order)
{
	AttrNumber attnum = (AttrNumber) attnameAttNum(input->relation, column, false);
	int field = attnum == InvalidAttrNumber ? -1 : input->fields[attnum - 1];
	Oid type;

	if (field < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("column \"%s\" named in option \"%s\" does not exist", column, input->name));
	type = attnumTypeId(input->relation, attnum);
	if (!is_scalar(input, field) ||
	    (needs_order && !OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr)))
		ereport(
		    ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		    errmsg("column \"%s\" named in option \"%s\" cannot be %s", column, input->name, use),
		    errdetail("Its type, %s, is not a scalar%s.", format_type_be(type),
		              needs_order ? " with an order" : ""));
	return field;
}

/* Scribbles on `names`. Adds its fields to `seen`, which must not have them yet. */
static cl_field_list
parse_fields(const OptionInput *input, char *names, const char *use, bool needs_order,
             Bitmapset **seen)
{
	List *columns;
	ListCell *cell;
	int *fields;

	if (!SplitIdentifierString(names, ',', &columns))
		reject_value(input, "The value must be a list of column names, separated by commas.");
	if (input->relation == NULL)
		return (cl_field_list){0};
	fields = palloc(list_length(columns) * sizeof(int));
	foreach (cell, columns)
	{
		const char *column = lfirst(cell);
		int field = scalar_field(input, column, use, needs_order);

		if (bms_is_member(field, *seen))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			        errmsg("column \"%s\" is named twice in option \"%s\"", column, input->name));
		*seen = bms_add_member(*seen, field);
		fields[foreach_current_index(cell)] = field;
	}
	return (cl_field_list){list_length(columns), fields};
}

static cl_field_list
parse_ordered_fields(const OptionInput *input, const char *use)
{
	Bitmapset *seen = NULL;

	return parse_fields(input, pstrdup(input->value), use, true, &seen);
}

static void
parse_sort_columns(const OptionInput *input, NativeOptions *out)
{
	cl_field_list list = parse_ordered_fields(input, "sorted");

	out->write.num_sort_columns = list.count;
	out->write.sort_columns = list.fields;
}

static void
parse_index_columns(const OptionInput *input, NativeOptions *out)
{
	out->write.index_columns = parse_ordered_fields(input, "indexed");
}

static void
parse_partition_by(const OptionInput *input, NativeOptions *out)
{
	out->write.partition_columns = parse_ordered_fields(input, "a partition column");
	if (input->relation != NULL && out->write.partition_columns.count == input->schema->num_fields)
		reject_value(input, "At least one column must remain for the data files.");
}

static void
parse_bucket_by(const OptionInput *input, NativeOptions *out)
{
	out->write.bucket_columns = parse_ordered_fields(input, "hashed");
}

static void
parse_buckets(const OptionInput *input, NativeOptions *out)
{
	int count;

	if (!parse_int(input->value, &count, 0, NULL) || count < 1 || count > MAX_BUCKETS)
		reject_value(input, psprintf("The value must be an integer from 1 to %d.", MAX_BUCKETS));
	out->write.num_buckets = count;
}

List *
options_split_groups(char *text)
{
	List *groups = list_make1(text);
	bool quoted = false;

	for (char *at = text; *at != '\0'; at++)
	{
		quoted ^= *at == '"';
		if (*at == ';' && !quoted)
		{
			*at = '\0';
			groups = lappend(groups, at + 1);
		}
	}
	return groups;
}

static bool
is_star(const char *text)
{
	static const char spaces[] = " \t\r\n";

	text += strspn(text, spaces);
	return *text == '*' && text[1 + strspn(text + 1, spaces)] == '\0';
}

static cl_field_list
all_scalar_fields(const OptionInput *input)
{
	int num_fields = input->relation != NULL ? input->schema->num_fields : 0;
	int *fields = palloc(num_fields * sizeof(int));
	int count = 0;

	for (int field = 0; field < num_fields; field++)
	{
		if (is_scalar(input, field))
			fields[count++] = field;
	}
	return (cl_field_list){count, fields};
}

static void
parse_column_groups(const OptionInput *input, NativeOptions *out)
{
	List *texts = options_split_groups(pstrdup(input->value));
	cl_field_list *groups = palloc(list_length(texts) * sizeof(cl_field_list));
	Bitmapset *seen = NULL;
	ListCell *cell;

	foreach (cell, texts)
	{
		char *text = lfirst(cell);

		if (is_star(text) && list_length(texts) > 1)
			reject_value(input, "The group \"*\" has every column, so it must be the only one.");
		groups[foreach_current_index(cell)] =
		    is_star(text) ? all_scalar_fields(input)
		                  : parse_fields(input, text, "in a group", false, &seen);
	}
	out->write.num_column_groups = list_length(texts);
	out->write.column_groups = groups;
}

static bool
parse_switch(const OptionInput *input)
{
	bool value;

	if (!parse_bool(input->value, &value))
		reject_value(input, "The value must be a Boolean, such as \"on\" or \"off\".");
	return value;
}

static void
parse_deletion_vectors(const OptionInput *input, NativeOptions *out)
{
	out->write.deletion_vectors = parse_switch(input);
}

static void
parse_auto_maintenance(const OptionInput *input, NativeOptions *out)
{
	out->auto_maintenance = parse_switch(input);
}

static void
name_option(void *name)
{
	errcontext("option \"%s\"", (const char *) name);
}

/* A negative part is refused, since IntervalStyle decides how far its sign reaches. */
static int64
parse_duration_us(const OptionInput *input)
{
	ErrorContextCallback context = {error_context_stack, name_option, (void *) input->name};
	const Interval *interval;
	double days;

	error_context_stack = &context;
	interval =
	    DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(input->value),
	                                          ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	error_context_stack = context.previous;
	days = (double) interval->month * DAYS_PER_MONTH + interval->day;
	if (interval->month < 0 || interval->day < 0 || interval->time < 0 ||
	    days + (double) interval->time / USECS_PER_DAY > MAX_DURATION_YEARS * DAYS_PER_YEAR)
		reject_value(
		    input, psprintf("The value must be an interval from 0 to %d years, such as \"1 hour\".",
		                    MAX_DURATION_YEARS));
	return (int64) days * USECS_PER_DAY + interval->time;
}

static void
parse_flush_interval(const OptionInput *input, NativeOptions *out)
{
	out->flush_interval_us = pg_strcasecmp(input->value, "off") == 0 ? 0 : parse_duration_us(input);
}

static void
parse_retention(const OptionInput *input, NativeOptions *out)
{
	out->retention_us = parse_duration_us(input);
}

static int
parse_choice(const OptionInput *input, const char *const choices[3])
{
	for (int i = 0; i < 3; i++)
	{
		if (pg_strcasecmp(input->value, choices[i]) == 0)
			return i;
	}
	reject_value(input, psprintf("Valid values are \"%s\", \"%s\" and \"%s\".", choices[0],
	                             choices[1], choices[2]));
}

static void
parse_sort_scope(const OptionInput *input, NativeOptions *out)
{
	static const char *const choices[] = {
	    [CL_SORT_GLOBAL] = "global", [CL_SORT_LOCAL] = "local", [CL_SORT_NONE] = "none"};

	out->write.sort_scope = parse_choice(input, choices);
}

static void
parse_compression(const OptionInput *input, NativeOptions *out)
{
	static const char *const choices[] = {
	    [CL_ZSTD] = "zstd", [CL_SNAPPY] = "snappy", [CL_UNCOMPRESSED] = "none"};

	out->write.compression = parse_choice(input, choices);
}

static void
parse_blocklet_rows(const OptionInput *input, NativeOptions *out)
{
	int rows;

	if (!parse_int(input->value, &rows, 0, NULL) || rows < 1 || rows > MAX_BLOCKLET_ROWS)
		reject_value(input,
		             psprintf("The value must be an integer from 1 to %d.", MAX_BLOCKLET_ROWS));
	out->write.blocklet_rows = rows;
}

static void
parse_file_size(const OptionInput *input, NativeOptions *out)
{
	double bytes;

	if (!parse_real(input->value, &bytes, GUC_UNIT_BYTE, NULL) || bytes < 1 ||
	    bytes > (double) ((uint64) MAX_FILE_SIZE_GB << 30))
		reject_value(input, psprintf("The value must be a size from 1B to %dGB, such as \"256MB\".",
		                             MAX_FILE_SIZE_GB));
	out->write.file_size_bytes = (uint64) bytes;
}

static const OptionKind kinds[] = {
    {"location", parse_location},
    {"sort_columns", parse_sort_columns},
    {"sort_scope", parse_sort_scope},
    {"compression", parse_compression},
    {"blocklet_rows", parse_blocklet_rows},
    {"file_size", parse_file_size},
    {"index_columns", parse_index_columns},
    {"column_groups", parse_column_groups},
    {"deletion_vectors", parse_deletion_vectors},
    {"partition_by", parse_partition_by},
    {"bucket_by", parse_bucket_by},
    {"buckets", parse_buckets},
    {"server", parse_server},
    {"flush_interval", parse_flush_interval},
    {"retention", parse_retention},
    {"auto_maintenance", parse_auto_maintenance},
};

static const OptionKind *
find_kind(const DefElem *definition)
{
	for (int i = 0; definition->defnamespace == NULL && i < (int) lengthof(kinds); i++)
	{
		if (strcmp(definition->defname, kinds[i].name) == 0)
			return &kinds[i];
	}
	return NULL;
}

bool
options_is_ours(const DefElem *definition)
{
	return find_kind(definition) != NULL;
}

List *
options_extract(List **definitions)
{
	Bitmapset *seen = NULL;
	List *ours = NIL;
	ListCell *cell;

	foreach (cell, *definitions)
	{
		DefElem *definition = lfirst_node(DefElem, cell);
		const OptionKind *kind = find_kind(definition);

		if (kind == NULL)
			continue;
		if (bms_is_member((int) (kind - kinds), seen))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("option \"%s\" is given more than once", kind->name));
		if (definition->arg == NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("option \"%s\" needs a value", kind->name));
		seen = bms_add_member(seen, (int) (kind - kinds));
		ours = lappend(ours, definition);
		*definitions = foreach_delete_current(*definitions, cell);
	}
	return ours;
}

List *
options_stored(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool is_null;
	Datum options;
	List *definitions;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	options = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &is_null);
	definitions = is_null ? NIL : untransformRelOptions(options);
	ReleaseSysCache(tuple);
	return definitions;
}

void
options_replace(Oid relid, List *definitions)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	int column = Anum_pg_class_reloptions;
	Datum options = transformRelOptions((Datum) 0, definitions, NULL, NULL, false, false);
	bool is_null = options == (Datum) 0;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	tuple =
	    heap_modify_tuple_by_cols(tuple, RelationGetDescr(classes), 1, &column, &options, &is_null);
	CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	table_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
}

void
options_store(Oid relid, List *definitions)
{
	options_replace(relid, list_concat(options_stored(relid), definitions));
}

static NativeOptions
parse_all(List *definitions, bool is_foreign, Relation relation, const cl_schema *schema,
          const int *fields)
{
	NativeOptions options = {.retention_us = DEFAULT_RETENTION_US,
	                         .auto_maintenance = !is_foreign,
	                         .write = {.sort_scope = CL_SORT_GLOBAL,
	                                   .compression = CL_ZSTD,
	                                   .blocklet_rows = DEFAULT_BLOCKLET_ROWS,
	                                   .file_size_bytes = DEFAULT_FILE_SIZE_BYTES,
	                                   .deletion_vectors = true}};
	List *remaining = list_copy(definitions);
	List *ours = options_extract(&remaining);
	ListCell *cell;

	foreach (cell, ours)
	{
		DefElem *definition = lfirst_node(DefElem, cell);
		OptionInput input = {definition->defname, defGetString(definition), relation, schema,
		                     fields};

		find_kind(definition)->parse(&input, &options);
	}
	if (relation != NULL &&
	    (options.write.bucket_columns.count > 0) != (options.write.num_buckets > 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("options \"bucket_by\" and \"buckets\" must be given together"));
	return options;
}

NativeOptions
options_parse(List *definitions, Relation relation, const cl_schema *schema, const int *fields)
{
	return parse_all(definitions,
	                 relation != NULL && relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE,
	                 relation, schema, fields);
}

NativeOptions
options_without_columns(Oid relid)
{
	const bool is_foreign = get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE;

	return parse_all(is_foreign ? GetForeignTable(relid)->options : options_stored(relid),
	                 is_foreign, NULL, NULL, NULL);
}

NativeOptions
options_read(Relation relation, const cl_schema *schema)
{
	return options_parse(options_stored(RelationGetRelid(relation)), relation, schema,
	                     source_map_fields(relation, schema));
}
