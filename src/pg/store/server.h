/* Foreign servers and user mappings, as the way to an object store. */
#pragma once

#include "foreign/foreign.h"

/* The server that the extension creates, for local paths. */
#define LOCAL_SERVER "carbonlake"

/* The server that tables on an object store use if they name none. May be empty. */
extern char *lake_default_server;

extern void server_init(void);

/* Whether a location is a URL rather than a path. */
extern bool is_url(const char *location);

/* Checks a URL, and returns its one spelling, in UTF-8. A refused one is neither shown nor logged.
 */
extern const char *canonical_url(const char *url);

/* Keeps the statement out of the log of any error, until the caller pops `context`. */
extern void hide_statement(ErrorContextCallback *context);

/* Check the values, and the right to set them. Errors never show a user mapping's values. */
extern void server_check_options(List *options);
extern void server_check_mapping(List *options);

/* False for NULL. */
extern bool server_serves_urls(const ForeignServer *server);

/* Whether the role, or PUBLIC, has a user mapping. */
extern bool server_has_mapping(const ForeignServer *server, Oid role);

/*
 * The key, as access.h describes it, of a path or a URL. Checks no privilege. Requests carry the
 * credentials of the role's user mapping, or of PUBLIC's, or none. If `server` serves no URLs,
 * the core refuses a URL's key when it is used.
 */
extern const char *server_key(const ForeignServer *server, Oid role, const char *location);

/* InvalidOid if the relation does not exist. */
extern Oid table_owner(Oid relid);
