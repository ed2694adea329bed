/* What every part of the shim shares: settings, errors, and ownership of the core's handles. */
#pragma once

#include "carbonlake.h"

extern char *lake_default_location;
extern int lake_memory_limit_kb;
extern bool lake_enable_pushdown;
extern bool lake_enable_indexes;

/* Passes on the core's warnings, and raises its error if `status` is one. */
extern void lake_check(cl_status status);

/*
 * A copy of the core's text, with plain paths and URLs for its keys, and a question mark for each
 * byte that may be invalid here.
 */
extern char *lake_printable(const char *message);

/* Reports the core's latest error at `elevel`. */
extern void lake_report(int elevel, cl_status status);

/*
 * Returns a place for a handle of the core. Whatever it holds is released when `context` is reset
 * or deleted. To release it earlier, do so and store NULL.
 */
extern void **lake_owner(MemoryContext context, void (*release)(void *));

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot be parenthesized. */
#define LAKE_OWNER(type, context) ((type **) lake_owner(context, (void (*)(void *)) type##_free))

/* Convert names and paths between the database's encoding and UTF-8. May return the argument. */
extern const char *lake_to_utf8(const char *text);
extern const char *lake_from_utf8(const char *text);
