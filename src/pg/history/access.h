/* Who may see a table's past. These need no lock, so a role without rights never queues for one. */
#pragma once

#include "utils/acl.h"

/* Whether the current user may read every column of every row. */
extern bool access_reads_all(Oid relid);

/* Each raises an error unless the current user may do so. */
extern void access_check_reads_some(Oid relid);
extern void access_check_reads_all(Oid relid);
extern void access_check_replaces_all(Oid relid);
