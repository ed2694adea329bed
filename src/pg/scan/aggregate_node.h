#pragma once

#include "pg/scan/node.h"

/*
 * Returns a table's groups. custom_scan_tlist has the keys, then the aggregates, and then the Vars
 * of the filter. custom_exprs has two lists: the filter, and the Params of keys and aggregates.
 * custom_private has these.
 */
extern const CustomScanMethods aggregate_scan_methods;

enum AggregateScanPrivate
{
	AGGREGATE_SCAN_RELID,   /* A list of one OID. */
	AGGREGATE_SCAN_WIDTH,   /* A list of the number of columns that the scan returns. */
	AGGREGATE_SCAN_GROUPING /* A Grouping's description. */
};
