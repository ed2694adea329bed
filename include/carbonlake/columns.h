/* Changes to the columns of a Delta table. */
#pragma once

#include "carbonlake/table.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The files of `base` under other columns, for reading and for cl_change_request.redefined.
 *
 * `origins` gives each field's index in the schema of `base`, or -1 for a new one. Physical names
 * and IDs are chosen here, and column mapping is turned on if a field is dropped or renamed. A new
 * field that is taken from an earlier result keeps its own. If a field's type changes, the caller
 * must replace the files.
 */
cl_status cl_snapshot_redefine(const cl_snapshot* base, const cl_schema* schema, const int* origins,
                               cl_snapshot** out);

/* Whether two snapshots of a table have equal schemas. */
bool cl_snapshot_same_columns(const cl_snapshot* a, const cl_snapshot* b);

bool cl_snapshot_maps_columns(const cl_snapshot* snapshot);

#ifdef __cplusplus
}
#endif
