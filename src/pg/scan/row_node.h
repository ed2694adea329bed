#pragma once

#include "pg/scan/node.h"

/* Returns a table's rows. custom_exprs has the pushed filter and sample. */
extern const CustomScanMethods row_scan_methods;

/* The lists in custom_private. */
enum RowScanPrivate
{
	ROW_SCAN_ATTNUMS,     /* Those that the plan uses. 0 stands for all, and -1 for ctid. */
	ROW_SCAN_USED_FIELDS, /* From find_used_fields(). */
	ROW_SCAN_TOP,     /* Empty; or the LIMIT, the OFFSET or NULL, and a list of sort keys, each an
	                     attribute number, whether it descends, and whether NULLs come first. */
	ROW_SCAN_NOTES,   /* Strings that say why work stays in PostgreSQL. */
	ROW_SCAN_READ_ALL /* A list of one integer: whether the plan will probably want every row. */
};
