/* Follows DDL: takes our options out of CREATE statements, and watches the system catalogs. */
#pragma once

/* Installs the utility and object access hooks. */
extern void ddl_init(void);
