/*
 * The executor fetches each row that it updates by its TID, and a row of a columnar file costs a
 * page of every column. So a join that feeds it a large lake table's rows is sorted by their TIDs.
 */
#pragma once

#include "executor/execdesc.h"

/* Installs the planner's hook. */
extern void fetch_order_init(void);

/* For a query that has just been started: has such a sort tell fetch_expect() what is coming. */
extern void fetch_order_install(QueryDesc *query);
