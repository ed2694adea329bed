/* Refuses what would leave a base backup or a standby without a table's files. */
#pragma once

#include "pg/native/catalog.h"

/* Raises an error, with a way forward, unless copies of the server will get what is written. */
extern void copies_check_writable(const NativeTable *table);
