/* A native table's folder: choosing it, removing it, and deciding who may write there. */
#pragma once

#include "pg/native/catalog.h"

/*
 * Gives a new table its folder: `requested`, or a default one if that is NULL, on the server that
 * its options name. Appends each directory that it makes to `made`, parents first, even if it then
 * fails. Allocates in the current memory context.
 */
extern void location_create(NativeTable *table, const char *requested, List **made);

/* Gives a new table a folder that holds its files already. Checks no privilege. Set its server
 * first. */
extern void location_take(NativeTable *table, const char *folder);

/* Raises an error unless the folder with this key is free to become a table's. */
extern void location_check_vacant(const char *key);

/*
 * Cleans up after a table that was dropped, or whose creation was rolled back: removes its folder
 * if that is a default one and ours, and those of the directories in `made` that are empty. Only
 * warns.
 */
extern void location_remove(const NativeTable *table, List *made);

/*
 * Whether the folder of a table that is being dropped must stay, as its log goes on after our
 * version `newest`, or cannot be read. The latter is a warning.
 */
extern bool location_is_taken(const NativeTable *table, int64 newest);

extern bool location_in_data_directory(const NativeTable *table);

/* A folder in an object store always does. */
extern bool location_exists(const NativeTable *table);

/* Whether this database may change the table's folder. A standby never may. */
extern bool location_is_owned(const NativeTable *table);

/* Each raises an error that says why not, and what to do. */
extern void location_check_not_cloned(const NativeTable *table);
extern void location_check_exists(const NativeTable *table);
extern void location_check_writable(const NativeTable *table);
