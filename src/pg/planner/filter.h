/* Divides a scan's conditions between the core and PostgreSQL. */
#pragma once

#include "pg/pushdown/builder.h"

typedef struct SplitFilter
{
	List *pushed;   /* Expressions for the core. These run first. */
	List *residual; /* Expressions for PostgreSQL. */
	List *reasons;  /* Strings that say why, for EXPLAIN. */
} SplitFilter;

/* Takes RestrictInfos, in the order in which PostgreSQL would run them. */
extern SplitFilter divide_filter(QueryBuilder *builder, List *restrictions);
