/* Opens a lake table of either kind for the functions that look at its files. */
#pragma once

#include "pg/relation.h"

/*
 * Paths hold partition values, and counts tell of every row, so this raises an error unless the
 * user may see them all. The caller closes `*relation`.
 */
extern LakeSource *inspect_open(Oid relid, Relation *relation);

/* The attribute that stands for a field. NULL if a foreign table does not declare it. */
extern Form_pg_attribute inspect_attribute(Relation relation, const LakeSource *source, int field);

/* Its name, or else the field's own. */
extern const char *inspect_name(Relation relation, const LakeSource *source, int field);
