/* Whose credentials reach a foreign table's data, and how far. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/foreign/foreign.h"
#include "pg/store/server.h"

TableAddress
named_address(const char *location, const ForeignServer *server)
{
	const char *key = server_key(server, GetUserId(), location);

	return (TableAddress){
	    .location = location, .version = NEWEST_VERSION, .key = key, .identity = key};
}

/* Whether the current user could name any file that the role's key for the location reaches. */
static bool
could_name_files(const char *location, const ForeignServer *server, Oid role)
{
	if (!is_url(location))
		return has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES);
	return has_privs_of_role(GetUserId(), role) &&
	       object_aclcheck(ForeignServerRelationId, server->serverid, GetUserId(), ACL_USAGE) ==
	           ACLCHECK_OK;
}

/* A role without a mapping borrows the owner's, so that a grant or a view is enough to read. */
TableAddress
foreign_address(Oid relid)
{
	Oid owner = table_owner(relid);
	const ForeignTable *table = GetForeignTable(relid);
	const ForeignServer *server = GetForeignServer(table->serverid);
	TableAddress address = parse_address(table->options);
	bool borrows = is_url(address.location) && !server_has_mapping(server, GetUserId()) &&
	               server_has_mapping(server, owner);
	Oid role = borrows ? owner : GetUserId();

	address.relid = relid;
	address.key = address.identity = server_key(server, role, address.location);
	if (!could_name_files(address.location, server, role) && !allows_outside_files(table->options))
		address.key = confined_key(address.key);
	return address;
}

TableAddress
table_address(Relation relation)
{
	return foreign_address(RelationGetRelid(relation));
}

TableAddress
copy_address(MemoryContext context, TableAddress address)
{
	address.location = MemoryContextStrdup(context, address.location);
	address.key = MemoryContextStrdup(context, address.key);
	address.identity = MemoryContextStrdup(context, address.identity);
	return address;
}

/* Two foreign tables with different credentials must not show each other's data. */
bool
same_data(TableAddress a, TableAddress b)
{
	return a.version == b.version &&
	       (strcmp(a.identity, b.identity) == 0 ||
	        (OidIsValid(a.relid) && a.relid == b.relid && strcmp(a.location, b.location) == 0));
}
