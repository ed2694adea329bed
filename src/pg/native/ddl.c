#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_constraint.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/history/as_of_plan.h"
#include "pg/native/alter.h"
#include "pg/native/alter_options.h"
#include "pg/native/catalog.h"
#include "pg/native/copied_options.h"
#include "pg/native/ddl.h"
#include "pg/native/guard.h"
#include "pg/native/lifecycle.h"
#include "pg/native/options.h"
#include "pg/native/rewrite.h"
#include "pg/native/temporary.h"
#include "pg/relation.h"
#include "pg/write/transaction.h"

/*
 * PostgreSQL rejects options that a heap lacks. So ours are taken out of the statement, and wait
 * here until the table exists.
 */
typedef struct HeldOptions
{
	const char *table_name; /* NULL unless the statement creates one. */
	List *options;
	OnCommitAction on_commit;
} HeldOptions;

/* The innermost utility statement. */
typedef struct Statement
{
	bool is_hooked; /* False for the one that loaded the library. */
	CommandId first_command;
	HeldOptions held;
} Statement;

static Statement current;
static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;
static void (*next_portal_cleanup)(Portal portal);

/* A partition that names no access method takes its parent's, if that has one. */
static bool
creates_native_table(const CreateStmt *create)
{
	Oid inherited = InvalidOid;

	if (create->partspec != NULL)
		return false;
	if (create->accessMethod == NULL && create->partbound != NULL)
		inherited = catalog_method_of(
		    RangeVarGetRelid(linitial_node(RangeVar, create->inhRelations), NoLock, true));
	return OidIsValid(inherited) ? inherited == catalog_access_method()
	                             : alter_options_names_our_method(create->accessMethod);
}

/* The statement that creates a table, if this is one or explains one; otherwise NULL. */
static Node *
find_creation(Node *statement)
{
	if (IsA(statement, ExplainStmt) && IsA(((ExplainStmt *) statement)->query, Query))
		statement = ((Query *) ((ExplainStmt *) statement)->query)->utilityStmt;
	if (statement != NULL && (IsA(statement, CreateStmt) || IsA(statement, CreateTableAsStmt)))
		return statement;
	return NULL;
}

static HeldOptions
take_options(Node *statement)
{
	Node *creation = find_creation(statement);
	HeldOptions taken = {0};

	if (creation == NULL)
		alter_options_take(statement);
	else if (IsA(creation, CreateStmt))
	{
		CreateStmt *create = (CreateStmt *) creation;

		taken = (HeldOptions){create->relation->relname, NIL, create->oncommit};
		if (create->partspec != NULL || creates_native_table(create))
			taken.options = options_with_copied(create, options_extract(&create->options));
	}
	else
	{
		IntoClause *into = ((CreateTableAsStmt *) creation)->into;

		taken = (HeldOptions){into->rel->relname, NIL, into->onCommit};
		if (alter_options_names_our_method(into->accessMethod))
			taken.options = options_extract(&into->options);
	}
	return taken;
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	const Statement outer = current;
	const CommandId first_command = GetCurrentCommandId(false);
	const bool is_copy = IsA(plan->utilityStmt, CopyStmt);
	const bool copy_tree = read_only_tree && (find_creation(plan->utilityStmt) != NULL ||
	                                          alter_options_wanted(plan->utilityStmt));
	PlannedStmt *const own_plan = copy_tree ? copyObject(plan) : plan;

	guard_check_statement(own_plan->utilityStmt);
	current = (Statement){true, first_command, take_options(own_plan->utilityStmt)};
	PG_TRY();
	{
		next_process_utility(own_plan, text, read_only_tree, context, parameters, environment,
		                     receiver, completion);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();

	/* For a statement without event triggers. A subcommand leaves this to its statement. */
	if (context != PROCESS_UTILITY_SUBCOMMAND)
		alter_settle_all(first_command);

	/* A COPY that inserts row by row, as it does under triggers, tells the table nothing. */
	if (is_copy)
		transaction_end_loads(first_command);
}

/*
 * The statement that loaded the library began before process_utility() was in place, so a COPY in
 * it ends its loads here: the portal's cleanup still runs under statement_timeout.
 */
static void
end_first_statement(Portal portal)
{
	portal->cleanup = next_portal_cleanup;
	if (portal->status == PORTAL_DONE)
	{
		/* An error marks the portal as failed, which one that is done must not become. */
		portal->status = PORTAL_ACTIVE;
		transaction_end_loads(FirstCommandId);
		portal->status = PORTAL_DONE;
	}
	next_portal_cleanup(portal);
}

PG_FUNCTION_INFO_V1(carbonlake_ddl_event);

/* For the statement that loaded the library, so once a session. */
static void
begin_first_statement(Node *statement)
{
	HeldOptions taken;
	MemoryContext previous;

	guard_check_statement(statement);
	taken = take_options(statement);
	if (taken.table_name == NULL)
		return;
	previous = MemoryContextSwitchTo(TopMemoryContext);
	current.held =
	    (HeldOptions){pstrdup(taken.table_name), copyObject(taken.options), taken.on_commit};
	MemoryContextSwitchTo(previous);
}

Datum
carbonlake_ddl_event(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "carbonlake.ddl_event() must be called as an event trigger");
	if (strcmp(event->event, "ddl_command_start") != 0)
	{
		guard_check_dropped_columns();
		alter_settle_all(current.first_command);
	}
	else if (!current.is_hooked)
		begin_first_statement(event->parsetree);
	PG_RETURN_NULL();
}

static void
table_created(Relation relation)
{
	const Oid relid = RelationGetRelid(relation);
	const char *wanted = current.held.table_name;
	const HeldOptions held =
	    wanted != NULL && strcmp(wanted, RelationGetRelationName(relation)) == 0 ? current.held
	                                                                             : (HeldOptions){0};

	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		temporary_note_on_commit(relid, held.on_commit);
	if (native_is_table(relation))
		lifecycle_create(relation, held.options, held.on_commit);
	else if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE && held.options != NIL)
	{
		CommandCounterIncrement();
		options_check_for_partitions(relation, held.options);
		options_store(relid, held.options);
	}
}

static void
relation_created(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);

	if (relation == NULL)
		return;
	if (relation->rd_rel->relkind == RELKIND_INDEX)
		guard_check_new_index(relid);
	else if (OidIsValid(relation->rd_rel->relrewrite))
		rewrite_begin(relation);
	else
		table_created(relation);
	RelationClose(relation);
}

static void
column_accessed(ObjectAccessType access, Oid relid, AttrNumber attnum)
{
	if (access == OAT_POST_CREATE)
		guard_check_added_column(relid);
	else if (access == OAT_DROP)
		guard_note_dropped_column(relid);
	else if (access != OAT_POST_ALTER || !guard_check_altered_column(relid, attnum))
		return;
	alter_note(relid);
}

static void
object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, argument);
	if (class_id == ConstraintRelationId && (access == OAT_POST_CREATE || access == OAT_DROP) &&
	    !IsBinaryUpgrade)
		alter_note(guard_check_constraint(object_id, access == OAT_POST_CREATE));
	if (class_id != RelationRelationId || !OidIsValid(catalog_access_method()))
		return;

	/* pg_upgrade rebuilds dropped attributes by adding and dropping them. */
	if (sub_id > 0 && !IsBinaryUpgrade)
		column_accessed(access, object_id, (AttrNumber) sub_id);
	else if (sub_id == 0 && access == OAT_POST_CREATE)
		relation_created(object_id);
	else if (sub_id == 0 && access == OAT_DROP && !rewrite_end(object_id) &&
	         catalog_is_native(object_id))
		lifecycle_drop(object_id);
}

void
ddl_init(void)
{
	next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	as_of_plan_init();
	next_object_access = object_access_hook;
	object_access_hook = object_accessed;
	if (ActivePortal != NULL && ActivePortal->cleanup != NULL)
	{
		next_portal_cleanup = ActivePortal->cleanup;
		ActivePortal->cleanup = end_first_statement;
	}
}
