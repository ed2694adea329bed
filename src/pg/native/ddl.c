#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/native/alter_options.h"
#include "pg/native/catalog.h"
#include "pg/native/ddl.h"
#include "pg/native/guard.h"
#include "pg/native/lifecycle.h"
#include "pg/native/options.h"
#include "pg/relation.h"
#include "pg/write/transaction.h"

/*
 * PostgreSQL rejects options that a heap lacks. So ours are taken out of the statement, and wait
 * here until the table exists.
 */
typedef struct HeldOptions
{
	const char *table_name;
	List *options;
} HeldOptions;

static HeldOptions held;
static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;
static void (*next_portal_cleanup)(Portal portal);

static bool
names_our_method(const char *access_method)
{
	return strcmp(access_method ? access_method : default_table_access_method, NATIVE_AM_NAME) == 0;
}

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
	                             : names_our_method(create->accessMethod);
}

/* The options of a statement that creates a native table, whose name it sets; or NULL. */
static List **
creation_options(Node *statement, const char **table_name)
{
	if (IsA(statement, ExplainStmt))
	{
		Node *query = ((ExplainStmt *) statement)->query;

		if (IsA(query, Query) && ((Query *) query)->utilityStmt != NULL)
			return creation_options(((Query *) query)->utilityStmt, table_name);
	}
	else if (IsA(statement, CreateStmt))
	{
		CreateStmt *create = (CreateStmt *) statement;

		*table_name = create->relation->relname;
		if (creates_native_table(create))
			return &create->options;
	}
	else if (IsA(statement, CreateTableAsStmt))
	{
		IntoClause *into = ((CreateTableAsStmt *) statement)->into;

		*table_name = into->rel->relname;
		if (names_our_method(into->accessMethod))
			return &into->options;
	}
	return NULL;
}

static HeldOptions
take_options(Node *statement)
{
	HeldOptions taken = {0};
	List **options = creation_options(statement, &taken.table_name);

	if (options != NULL)
		taken.options = options_extract(options);
	alter_options_take(statement);
	return taken;
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	const HeldOptions outer = held;
	const CommandId first_command = GetCurrentCommandId(false);
	const bool is_copy = IsA(plan->utilityStmt, CopyStmt);
	const char *table_name;
	const bool copy_tree =
	    read_only_tree && (creation_options(plan->utilityStmt, &table_name) != NULL ||
	                       alter_options_wanted(plan->utilityStmt));
	PlannedStmt *const own_plan = copy_tree ? copyObject(plan) : plan;

	guard_check_statement(own_plan->utilityStmt);
	held = take_options(own_plan->utilityStmt);
	PG_TRY();
	{
		next_process_utility(own_plan, text, read_only_tree, context, parameters, environment,
		                     receiver, completion);
	}
	PG_FINALLY();
	{
		held = outer;
	}
	PG_END_TRY();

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

Datum
carbonlake_ddl_event(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	HeldOptions taken;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "carbonlake.ddl_event() must be called as an event trigger");
	if (strcmp(event->event, "ddl_command_start") != 0)
	{
		guard_check_dropped_columns();
		PG_RETURN_NULL();
	}

	/* Options are left to take only in the statement that loaded the library: once a session. */
	guard_check_statement(event->parsetree);
	taken = take_options(event->parsetree);
	if (taken.options != NIL)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		held = (HeldOptions){pstrdup(taken.table_name), copyObject(taken.options)};
		MemoryContextSwitchTo(previous);
	}
	PG_RETURN_NULL();
}

static void
relation_created(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);

	if (relation == NULL)
		return;
	guard_check_new_relation(relation);
	if (native_is_table(relation))
	{
		bool has_options =
		    held.options != NIL && strcmp(held.table_name, RelationGetRelationName(relation)) == 0;

		lifecycle_create(relation, has_options ? held.options : NIL);
	}
	RelationClose(relation);
}

static void
column_accessed(ObjectAccessType access, Oid relid, AttrNumber attnum)
{
	if (access == OAT_POST_CREATE)
		guard_check_added_column(relid);
	else if (access == OAT_POST_ALTER)
		guard_check_altered_column(relid, attnum);
	else if (access == OAT_DROP)
		guard_note_dropped_column(relid);
}

static void
object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, argument);
	if (class_id != RelationRelationId || !OidIsValid(catalog_access_method()))
		return;

	/* pg_upgrade rebuilds a composite type's dropped attributes by adding and dropping them. */
	if (sub_id > 0 && !IsBinaryUpgrade)
		column_accessed(access, object_id, (AttrNumber) sub_id);
	else if (sub_id == 0 && access == OAT_POST_CREATE)
		relation_created(object_id);
	else if (sub_id == 0 && access == OAT_DROP && catalog_is_native(object_id))
		lifecycle_drop(object_id);
}

void
ddl_init(void)
{
	next_process_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	next_object_access = object_access_hook;
	object_access_hook = object_accessed;
	if (ActivePortal != NULL && ActivePortal->cleanup != NULL)
	{
		next_portal_cleanup = ActivePortal->cleanup;
		ActivePortal->cleanup = end_first_statement;
	}
}
