#pragma once

#include "nodes/pathnodes.h"

/*
 * Leaves a phrase for EXPLAIN VERBOSE to show at the scan of `rel`, on why something above it stays
 * in PostgreSQL. Does nothing unless `rel` is a lake table.
 */
extern void row_scan_note(const RelOptInfo *rel, const char *note);
