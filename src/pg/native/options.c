#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/defrem.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "pg/native/options.h"
#include "pg/native/source.h"

#define DEFAULT_BLOCKLET_ROWS 122880
#define MAX_BLOCKLET_ROWS (1024 * 1024)
#define DEFAULT_FILE_SIZE_BYTES (UINT64CONST(256) << 20)
#define MAX_FILE_SIZE_GB 64

/* One option's value, and the table that it is for. */
typedef struct OptionInput
{
	const char *name;
	const char *value;
	Relation relation;
	const cl_schema *schema;
} OptionInput;

typedef struct OptionKind
{
	const char *name;
	void (*parse)(const OptionInput *input, NativeOptions *out); /* NULL if not supported. */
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
	if (!is_absolute_path(input->value) && strstr(input->value, "://") != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a URL is not supported in option \"location\""),
		        errhint("Name a folder on the server."));
	if (!is_absolute_path(input->value))
		reject_value(input, "The location must be an absolute path.");
	out->location = input->value;
}

static int
sort_field(const OptionInput *input, const char *column)
{
	AttrNumber attnum = (AttrNumber) attnameAttNum(input->relation, column, false);
	int field;
	Oid type;

	if (attnum == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("column \"%s\" named in option \"%s\" does not exist", column, input->name));
	field = source_map_fields(input->relation, input->schema)[attnum - 1];
	type = attnumTypeId(input->relation, attnum);
	if (input->schema->fields[field].type.num_children > 0 ||
	    !OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
		ereport(
		    ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		    errmsg("column \"%s\" named in option \"%s\" cannot be sorted", column, input->name),
		    errdetail("Its type, %s, is not a scalar with an order.", format_type_be(type)));
	return field;
}

static void
parse_sort_columns(const OptionInput *input, NativeOptions *out)
{
	Bitmapset *seen = NULL;
	List *columns;
	ListCell *cell;
	int *fields;

	if (!SplitIdentifierString(pstrdup(input->value), ',', &columns))
		reject_value(input, "The value must be a list of column names, separated by commas.");
	fields = palloc(list_length(columns) * sizeof(int));
	foreach (cell, columns)
	{
		const char *column = lfirst(cell);
		int field = sort_field(input, column);

		if (bms_is_member(field, seen))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			        errmsg("column \"%s\" is named twice in option \"%s\"", column, input->name));
		seen = bms_add_member(seen, field);
		fields[foreach_current_index(cell)] = field;
	}
	out->write.num_sort_columns = list_length(columns);
	out->write.sort_columns = fields;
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
    {"server", NULL},
    {"index_columns", NULL},
    {"column_groups", NULL},
    {"partition_by", NULL},
    {"bucket_by", NULL},
    {"buckets", NULL},
    {"deletion_vectors", NULL},
    {"flush_interval", NULL},
    {"retention", NULL},
    {"auto_maintenance", NULL},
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
		if (kind->parse == NULL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("option \"%s\" is not supported yet", kind->name));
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

/* The relation's options as an array of text, which points into `tuple`, or 0. */
static Datum
stored_options(HeapTuple tuple, Oid relid)
{
	bool is_null;
	Datum options;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	options = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &is_null);
	return is_null ? (Datum) 0 : options;
}

void
options_store(Oid relid, List *definitions)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	int column = Anum_pg_class_reloptions;
	Datum options =
	    transformRelOptions(stored_options(tuple, relid), definitions, NULL, NULL, false, false);
	bool is_null = options == (Datum) 0;

	tuple =
	    heap_modify_tuple_by_cols(tuple, RelationGetDescr(classes), 1, &column, &options, &is_null);
	CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	table_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
}

NativeOptions
options_read(Relation relation, const cl_schema *schema)
{
	Oid relid = RelationGetRelid(relation);
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	List *definitions = untransformRelOptions(stored_options(tuple, relid));
	NativeOptions options = {.write = {.sort_scope = CL_SORT_GLOBAL,
	                                   .compression = CL_ZSTD,
	                                   .blocklet_rows = DEFAULT_BLOCKLET_ROWS,
	                                   .file_size_bytes = DEFAULT_FILE_SIZE_BYTES}};
	ListCell *cell;

	ReleaseSysCache(tuple);
	foreach (cell, options_extract(&definitions))
	{
		DefElem *definition = lfirst_node(DefElem, cell);
		OptionInput input = {definition->defname, defGetString(definition), relation, schema};

		find_kind(definition)->parse(&input, &options);
	}
	return options;
}
