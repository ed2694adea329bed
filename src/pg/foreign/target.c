#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "carbonlake/rules.h"
#include "carbonlake/store.h"
#include "pg/compat.h"
#include "pg/foreign/target.h"
#include "pg/lake.h"
#include "pg/store/server.h"
#include "pg/write/transaction.h"

static List *targets;

/* Resolves the links in as much of a path as exists. */
static char *
resolve_folder(const char *path)
{
	char resolved[PATH_MAX];
	char *folder = pstrdup(path);
	char *slash;

	if (realpath(path, resolved) != NULL)
		return pstrdup(resolved);
	canonicalize_path(folder);
	slash = strrchr(folder, '/');
	if (slash == NULL || slash == folder)
		return folder;
	*slash = '\0';
	check_stack_depth();
	return psprintf("%s/%s", resolve_folder(folder), slash + 1);
}

static TableAddress
resolve_address(TableAddress address)
{
	if (!is_url(address.location))
		address.identity = resolve_folder(address.identity);
	return address;
}

Target *
target_find(TableAddress address)
{
	ListCell *cell;

	if (targets == NIL || address.version != NEWEST_VERSION)
		return NULL;
	address = resolve_address(address);
	foreach (cell, targets)
	{
		Target *target = lfirst(cell);

		if (same_data(target->address, address))
			return target;
	}
	return NULL;
}

static cl_snapshot *
keep_snapshot(const cl_snapshot *snapshot)
{
	cl_snapshot **handle = LAKE_OWNER(cl_snapshot, writes_context());

	lake_check(cl_snapshot_copy(snapshot, handle));
	return *handle;
}

static Target *
add_target(Relation relation, const cl_snapshot *base)
{
	MemoryContext previous = MemoryContextSwitchTo(writes_context());
	Target *target = palloc0(sizeof(Target));

	target->address = resolve_address(table_address(relation));
	target->folder = target->address.key;
	target->name = pstrdup(RelationGetRelationName(relation));
	target->relid = RelationGetRelid(relation);
	target->opened = GetCurrentSubTransactionId();
	target->base = keep_snapshot(base);
	target->schema = cl_snapshot_schema(target->base);
	targets = lappend(targets, target);
	MemoryContextSwitchTo(previous);
	return target;
}

/* The core caches snapshots by this name. No other has it, so a rollback leaves nothing to find. */
static const char *
unique_name(void)
{
	return DatumGetCString(DirectFunctionCall1(uuid_out, OidFunctionCall0(F_GEN_RANDOM_UUID)));
}

void
target_begin_with(Relation relation, cl_change_request *request)
{
	cl_change **change = LAKE_OWNER(cl_change, CurrentMemoryContext);
	cl_snapshot **snapshot = LAKE_OWNER(cl_snapshot, CurrentMemoryContext);
	cl_change_result result;
	Target *target;

	transaction_check_open();
	request->location = table_address(relation).key;
	lake_check(cl_folder_check_writable(request->location));
	request->user_name = committing_user();
	lake_check(cl_change_prepare(request, change));
	lake_check(cl_change_format(*change, request->base, &result));
	lake_check(cl_snapshot_advance(unique_name(), request->location, request->base, &result.actions,
	                               1, snapshot));
	result.actions.data = memcpy(MemoryContextAlloc(writes_context(), result.actions.size),
	                             result.actions.data, result.actions.size);

	target = add_target(relation, *snapshot);
	target->first_version = result.version;
	target->first_actions = result.actions;
	target->pinned = target->opened;
}

void
target_check_suits(const Target *target, const cl_snapshot *snapshot)
{
	bool same;

	lake_check(cl_snapshot_same_rules(target->base, snapshot, &same));
	if (!same)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not serialize access to foreign table \"%s\"", target->name),
		        errdetail("Another writer has changed its columns, partitioning or constraints "
		                  "since this transaction wrote to it."));
}

static void refuse_write(Relation relation, int sqlstate, const char *detail, const char *hint)
    pg_attribute_noreturn();

static void
refuse_write(Relation relation, int sqlstate, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
	        errmsg("cannot write to foreign table \"%s\"", RelationGetRelationName(relation)),
	        errdetail_internal("%s", detail), errhint("%s", hint));
}

/* Reading was enough to name the path, so the right to write there is checked at each use. */
static void
check_may_write(Relation relation, TableAddress address)
{
	transaction_check_open();
	if (!table_is_updatable(relation))
		refuse_write(relation, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		             "Option \"updatable\" is false, or option \"version\" is set.",
		             "Change the option with ALTER FOREIGN TABLE.");
	if (!is_url(address.location) &&
	    !has_privs_of_role(relation->rd_rel->relowner, ROLE_PG_WRITE_SERVER_FILES))
		refuse_write(relation, ERRCODE_INSUFFICIENT_PRIVILEGE,
		             "Its owner lacks the privileges of pg_write_server_files.",
		             "Give the table to a role that has them, and grant its use to others.");
}

static void
check_isolation(Relation relation)
{
	if (IsolationIsSerializable())
		refuse_write(relation, ERRCODE_FEATURE_NOT_SUPPORTED,
		             "A Delta log does not record who read it, so SERIALIZABLE could not hold.",
		             "Use REPEATABLE READ, or make the table native with carbonlake.adopt().");
}

static cl_write_rules
read_rules(Relation relation, const cl_snapshot *snapshot, int uses)
{
	cl_snapshot_info info;
	cl_write_rules rules;

	lake_check(cl_snapshot_describe(snapshot, &info));
	if (info.version < 0)
		refuse_write(relation, ERRCODE_FEATURE_NOT_SUPPORTED,
		             "Its data is plain Parquet, which has no log to commit to.",
		             "Give the folder a Delta log with carbonlake.convert().");
	lake_check(cl_snapshot_write_rules(snapshot, (uses & TARGET_REMOVE) != 0, &rules));
	if (rules.managed)
		refuse_write(
		    relation, ERRCODE_FEATURE_NOT_SUPPORTED,
		    "Writer feature \"carbonlakeManaged\" marks it as some database's native table.",
		    "Write to that table, or hand it over with carbonlake.release().");
	return rules;
}

cl_write_rules
target_check_writable(Relation relation, const cl_snapshot *snapshot, int uses)
{
	TableAddress address = table_address(relation);
	cl_write_rules rules;

	check_may_write(relation, address);
	rules = read_rules(relation, snapshot, uses);
	lake_check(cl_folder_check_writable(address.key));
	return rules;
}

/* The log says how a table is partitioned, whatever the options do. */
static void
start_writes(Target *target, Relation relation, const cl_write_rules *rules)
{
	cl_write_options options = table_write_options(relation, target->schema);
	size_t size_bytes = rules->num_partition_fields * sizeof(int);
	int *fields = palloc(size_bytes);

	if (size_bytes > 0)
		memcpy(fields, rules->partition_fields, size_bytes);
	options.location = target->folder;
	options.partition_columns = (cl_field_list){rules->num_partition_fields, fields};
	target->use_vectors = options.deletion_vectors && !rules->vectors_declined;
	target->writes = writes_create(target->schema, &options);
}

Target *
target_open(Relation relation, int uses)
{
	TableAddress address = table_address(relation);
	Target *target = target_find(address);
	const cl_snapshot *snapshot;
	MemoryContext previous;
	cl_write_rules rules;

	check_isolation(relation);
	snapshot = open_statement_snapshot(address);
	rules = target_check_writable(relation, snapshot, uses);
	if (target == NULL)
		target = add_target(relation, snapshot);
	target_check_suits(target, snapshot);

	previous = MemoryContextSwitchTo(writes_context());
	if (target->writes == NULL)
		start_writes(target, relation, &rules);
	if ((uses & TARGET_ADD) != 0 && target->rules == NULL)
		target->rules = rules_create(target->schema, &rules);
	MemoryContextSwitchTo(previous);

	/* Rows that were added before suit this version as well, and it has fewer to conflict with. */
	if ((uses & TARGET_REMOVE) != 0 && target->pinned == InvalidSubTransactionId)
	{
		target->base = keep_snapshot(snapshot);
		target->pinned = GetCurrentSubTransactionId();
	}
	return target;
}

List *
target_list(void)
{
	return targets;
}

void
target_roll_back(SubTransactionId aborted)
{
	ListCell *cell;

	foreach (cell, targets)
	{
		Target *target = lfirst(cell);

		if (target->opened >= aborted)
			targets = foreach_delete_current(targets, cell);
		else if (target->pinned >= aborted)
			target->pinned = InvalidSubTransactionId;
	}
}

void
target_end(void)
{
	targets = NIL;
}
