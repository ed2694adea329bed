/* The committed rows that a transaction has deleted from one table, and which command did. */
#pragma once

#include "carbonlake/deletions.h"
#include "pg/write/command.h"
#include "pg/write/tid.h"

typedef struct DeletionLayers DeletionLayers;

/* Lives in the current memory context. */
extern DeletionLayers *layers_create(void);

/* The row must not be deleted yet. */
extern void layers_delete(DeletionLayers *layers, const CommittedRow *row, Deleter deleter);

/* Deletes what is left of a file, and returns the number of those rows. */
extern int64 layers_delete_file(DeletionLayers *layers, const cl_snapshot *snapshot, int64 index,
                                Deleter deleter);

extern Deleter layers_find_deleter(DeletionLayers *layers, const CommittedRow *row);
extern int64 layers_count(const DeletionLayers *layers);

/* Brings back the rows that an aborted subtransaction deleted. Cannot fail. */
extern void layers_roll_back(DeletionLayers *layers, SubTransactionId aborted);

/* Takes out of a source the rows whose deletion `snapshot` sees. */
extern void layers_hide(DeletionLayers *layers, Snapshot snapshot, cl_source *source);

/* For the commit: all the rows, in one set that lasts as `layers` does. */
extern cl_deletions *layers_settle(DeletionLayers *layers);
