/*
 * From a location that a user names to a key, which is what the core takes. A key is in UTF-8 and
 * the current memory context, and stays valid in this process, after a commit too. It holds no
 * secret, but is not for showing: lake_printable() makes a plain path or URL of it.
 */
#pragma once

#include "foreign/foreign.h"

typedef enum LocationUse
{
	LOCATION_READ,
	LOCATION_WRITE,
} LocationUse;

/*
 * The key of a path, URL or glob that the current user names, or an error if they may not. A URL is
 * on the server called `server_name`, or on the default one if that is NULL, and its requests carry
 * the user's credentials.
 */
extern const char *location_key(const char *location, const char *server_name, LocationUse use);

/* The server that location_key() would use. Checks USAGE. */
extern ForeignServer *location_server(const char *location, const char *server_name);

/* Checks the form of a location, and the right to name a path. A URL needs its server checked. */
extern void check_location(const char *location, LocationUse use);

/* The same place, but nothing that is found through this key may lie outside it. */
extern const char *confined_key(const char *key);
