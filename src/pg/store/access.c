#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "carbonlake/store.h"
#include "pg/foreign/foreign.h"
#include "pg/lake.h"
#include "pg/store/access.h"
#include "pg/store/server.h"

void
check_location(const char *location, LocationUse use)
{
	bool write = use == LOCATION_WRITE;

	if (is_url(location))
	{
		(void) canonical_url(location);
		return;
	}
	if (!has_privs_of_role(GetUserId(),
	                       write ? ROLE_PG_WRITE_SERVER_FILES : ROLE_PG_READ_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to name a path on the server"),
		        errdetail("Only roles with the privileges of %s may do so.",
		                  write ? "pg_write_server_files" : "pg_read_server_files"));
	if (!is_absolute_path(location))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("location \"%s\" is not an absolute path", location));
}

ForeignServer *
location_server(const char *location, const char *server_name)
{
	if (server_name == NULL && is_url(location) && lake_default_server[0] != '\0')
		server_name = lake_default_server;
	return usable_server(server_name);
}

const char *
location_key(const char *location, const char *server_name, LocationUse use)
{
	const ForeignServer *server = location_server(location, server_name);
	const char *key;

	check_location(location, use);
	key = server_key(server, GetUserId(), location);
	if (use == LOCATION_WRITE)
		lake_check(cl_folder_check_writable(key));
	return key;
}

const char *
confined_key(const char *key)
{
	const char *confined;

	lake_check(cl_confine(key, &confined));
	return pstrdup(confined);
}
