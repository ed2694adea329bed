/* Foreign servers and user mappings, as the way to an object store. */
#pragma once

#include "foreign/foreign.h"

/* The server that tables on an object store use if they name none. May be empty. */
extern char *lake_default_server;

extern void server_init(void);

/* Whether a location is a URL rather than a path. */
extern bool is_url(const char *location);

/* Check the values, and the right to set them. Errors never show a user mapping's values. */
extern void server_check_options(List *options);
extern void server_check_mapping(List *options);

/*
 * What the core takes for a URL, in UTF-8 and the current memory context. Requests for it carry the
 * credentials of the role's user mapping, or of PUBLIC's, or none. It stays valid in this process.
 */
extern const char *server_key(const ForeignServer *server, Oid role, const char *url);
