#include "postgres.h"

#include <limits.h>

#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "carbonlake/store.h"
#include "pg/class_row.h"
#include "pg/lake.h"
#include "pg/store/server.h"

/* Backups leave out whatever has this prefix. Unlike base/pgsql_tmp, a restart keeps it. */
#define CACHE_FOLDER "pgsql_tmp_carbonlake_cache"

#define REGION_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

char *lake_default_server;

static int cache_size_mb = 1024;

static void
assign_cache_size(int size_mb, void *extra)
{
	char folder[MAXPGPATH];

	/* Without memory the cache stays as it was, as this may not fail. */
	snprintf(folder, sizeof(folder), "%s/%s", DataDir, CACHE_FOLDER);
	(void) cl_set_disk_cache(folder, (uint64) size_mb << 20);
}

/* Runs on the core's threads too, so it only reads flags. */
static cl_host_state
host_state(void)
{
	if (InterruptHoldoffCount == 0 && CritSectionCount == 0)
		return CL_HOST_CANCELLABLE;
	return ProcDiePending || QueryCancelPending ? CL_HOST_HELD_WITH_CANCEL_PENDING : CL_HOST_HELD;
}

void
server_init(void)
{
	cl_set_host_state_check(host_state);
	DefineCustomStringVariable("carbonlake.default_server",
	                           "Server for tables on an object store that name none.", NULL,
	                           &lake_default_server, "", PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("carbonlake.cache_size",
	                        "Local disk that all backends share as a cache of object stores.",
	                        "Zero turns the cache off.", &cache_size_mb, 1024, 0, INT_MAX,
	                        PGC_SIGHUP, GUC_UNIT_MB, NULL, assign_cache_size, NULL);
}

bool
is_url(const char *location)
{
	return !is_absolute_path(location) && strstr(location, "://") != NULL;
}

static void
omit_statement(void *unused)
{
	errhidestmt(true);
	errhidecontext(true);
}

void
hide_statement(ErrorContextCallback *context)
{
	*context = (ErrorContextCallback){error_context_stack, omit_statement};
	error_context_stack = context;
}

const char *
canonical_url(const char *url)
{
	ErrorContextCallback context;
	const char *canonical;

	hide_statement(&context);
	lake_check(cl_canonical_url(lake_to_utf8(url), &canonical));
	error_context_stack = context.previous;
	return pstrdup(canonical);
}

static void
reject(const DefElem *option, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid value for option \"%s\"", option->defname), errdetail("%s", detail));
}

static int
parse_count(DefElem *option, int flags, int most)
{
	int value;

	if (!parse_int(defGetString(option), &value, flags, NULL) || value < 1 || value > most)
		reject(option, psprintf("It must be from 1 to %d%s.", most, flags ? " seconds" : ""));
	return value;
}

/* Text that was pasted with a stray space or line break would fail only later, and obscurely. */
static const char *
parse_credential(DefElem *option)
{
	const char *value = lake_to_utf8(defGetString(option));
	size_t length = strlen(value);

	if (length == 0 || value[0] == ' ' || value[length - 1] == ' ' ||
	    strpbrk(value, "\t\r\n") != NULL)
		reject(option, "It must not be empty, start or end with a space, or hold a line break or "
		               "a tab.");
	return value;
}

static void
parse_option(DefElem *option, cl_server *server)
{
	const char *name = option->defname;
	const char *value = lake_to_utf8(defGetString(option));

	if (strcmp(name, "endpoint") == 0)
	{
		size_t length = strlen(value);

		server->endpoint = pnstrdup(value, length - (length > 0 && value[length - 1] == '/'));
		lake_check(cl_check_endpoint(server->endpoint));
	}
	else if (strcmp(name, "url_style") == 0)
	{
		server->path_style = strcmp(value, "path") == 0;
		if (!server->path_style && strcmp(value, "virtual_host") != 0)
			reject(option, "Valid values are \"path\" and \"virtual_host\".");
	}
	else if (strcmp(name, "server_side_encryption") == 0)
	{
		server->encryption = value;
		if (strcmp(value, "AES256") != 0 && strcmp(value, "aws:kms") != 0 &&
		    strcmp(value, "aws:kms:dsse") != 0)
			reject(option, "Valid values are \"AES256\", \"aws:kms\" and \"aws:kms:dsse\".");
	}
	else if (strcmp(name, "region") == 0)
	{
		server->region = value;
		if (value[0] == '\0' || value[strspn(value, REGION_LETTERS)] != '\0')
			reject(option, "A region has letters, digits, hyphens and underscores.");
	}
	else if (strcmp(name, "ca_file") == 0)
		server->ca_file = value;
	else if (strcmp(name, "kms_key_id") == 0)
		server->kms_key_id = parse_credential(option);
	else if (strcmp(name, "timeout") == 0)
		server->timeout_seconds = parse_count(option, GUC_UNIT_S, 3600);
	else if (strcmp(name, "max_attempts") == 0)
		server->max_attempts = parse_count(option, 0, 100);
	else if (strcmp(name, "use_aws_environment") == 0)
		server->use_environment = defGetBoolean(option);
	else if (strcmp(name, "access_key_id") == 0)
		server->access_key_id = parse_credential(option);
	else if (strcmp(name, "secret_access_key") == 0)
		server->secret_access_key = parse_credential(option);
	else if (strcmp(name, "session_token") == 0)
		server->session_token = parse_credential(option);
}

static cl_server
parse_options(List *options)
{
	cl_server server = {.region = "us-east-1", .timeout_seconds = 30, .max_attempts = 10};
	ListCell *cell;

	/* Most stores but AWS have no host name for each bucket. */
	foreach (cell, options)
		server.path_style |= strcmp(lfirst_node(DefElem, cell)->defname, "endpoint") == 0;
	foreach (cell, options)
		parse_option(lfirst_node(DefElem, cell), &server);
	return server;
}

/* ALTER passes all of the resulting options, so nobody else can redirect such a server. */
void
server_check_options(List *options)
{
	cl_server server = parse_options(options);

	if (server.use_environment && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("only a superuser may set the options of a server that has "
		               "\"use_aws_environment\""));
	if (server.ca_file != NULL && !has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to set option \"ca_file\""),
		        errdetail("Only roles with the privileges of \"pg_read_server_files\" may."));
	if (server.kms_key_id != NULL && (server.encryption == NULL || server.encryption[0] != 'a'))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"kms_key_id\" needs server_side_encryption 'aws:kms'"));
}

void
server_check_mapping(List *options)
{
	cl_server server = parse_options(options);

	if (options != NIL && (server.access_key_id == NULL || server.secret_access_key == NULL))
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
		        errmsg("a user mapping needs both \"access_key_id\" and \"secret_access_key\""),
		        errhint("Give no options for a public bucket."));
}

static bool
has_mapping(Oid role, Oid server)
{
	return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(role),
	                             ObjectIdGetDatum(server));
}

bool
server_has_mapping(const ForeignServer *server, Oid role)
{
	return has_mapping(role, server->serverid) || has_mapping(InvalidOid, server->serverid);
}

static const char *
register_server(const ForeignServer *server, Oid role, const char *url)
{
	const UserMapping *mapping =
	    server_has_mapping(server, role) ? GetUserMapping(role, server->serverid) : NULL;
	cl_server settings =
	    parse_options(list_concat_copy(server->options, mapping ? mapping->options : NIL));
	Oid identity = mapping != NULL ? mapping->umid : server->serverid;
	const char *key;

	/* A role's own key comes before the environment's. */
	settings.use_environment &= settings.access_key_id == NULL;
	settings.name = psprintf("%s.%u", lake_to_utf8(server->servername), identity);
	settings.cache_scope =
	    psprintf(UINT64_FORMAT ".%u.%u", GetSystemIdentifier(), MyDatabaseId, identity);
	lake_check(cl_server_key(&settings, url, &key));
	return pstrdup(key);
}

/* Everyone may use the local server, so it must not send requests to AWS unless it is told to. */
bool
server_serves_urls(const ForeignServer *server)
{
	return server != NULL &&
	       (server->options != NIL || strcmp(server->servername, LOCAL_SERVER) != 0);
}

const char *
server_key(const ForeignServer *server, Oid role, const char *location)
{
	if (!is_url(location))
		return lake_to_utf8(location);
	if (!server_serves_urls(server))
		return canonical_url(location);
	return register_server(server, role, canonical_url(location));
}

Oid
table_owner(Oid relid)
{
	return class_row(relid).relowner;
}
