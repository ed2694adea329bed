/* Follows DDL: takes our options out of CREATE statements, and watches the system catalogs. */
#pragma once

/* Installs the utility and object access hooks, and those that keep new constraints off old rows.
 */
extern void ddl_init(void);
