/* A lake table of either kind, as the planner and the scan see it. */
#pragma once

#include "nodes/pathnodes.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "carbonlake.h"

/* A table opened for reading. It lasts as long as the memory context that it was opened in. */
typedef struct LakeSource
{
	cl_source *source;
	const cl_schema *schema;
	const cl_snapshot *snapshot; /* The committed version. NULL if there is none. */

	/*
	 * For each attribute number less one, its index in `schema`; -1 if it is dropped, or if the
	 * data lacks it. In that case `missing`, unless NULL, raises the error that says so.
	 */
	int *fields;
	void (*missing)(Relation relation, AttrNumber attnum);

	/* Turns a row id into a TID. NULL if the table has none. */
	void (*row_tid)(struct LakeSource *source, int64 row_id, ItemPointer tid);
} LakeSource;

typedef struct LakeSize
{
	double rows;
	double size_bytes;
} LakeSize;

/* Native tables. A NULL or non-MVCC snapshot sees the newest commit and every pending row. */
extern void native_init(void);
extern bool native_is_table(Relation relation);
extern LakeSource *native_open_source(Relation relation, Snapshot snapshot);
extern LakeSize native_size(Relation relation);

/* Foreign tables. */
extern void foreign_init(void);
extern bool foreign_is_table(Relation relation);
extern LakeSource *foreign_open_source(Relation relation);
extern LakeSize foreign_size(Relation relation);

/* The planner's hooks. Both kinds of table are read by its custom scan. */
extern void planner_init(void);

/* The wrapper's GetForeignRelSize and GetForeignPaths. No ForeignScan is ever planned. */
extern void planner_foreign_size(PlannerInfo *root, RelOptInfo *rel, Oid relid);
extern void planner_foreign_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid);
