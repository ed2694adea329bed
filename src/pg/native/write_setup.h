/*
 * What writing to a native table takes, and depends only on its definition. Working that out costs
 * several times as much as a small insert, so a backend keeps it from one transaction to the next.
 */
#pragma once

#include "pg/native/changes.h"
#include "pg/native/options.h"

typedef struct WriteSetup
{
	const cl_schema *schema;
	NativeOptions options;
	RowRules *rules; /* NULL unless the log declares some. */
	RowCodec *codec;
	const cl_pending *model; /* For cl_pending_create_like(), or NULL. */
} WriteSetup;

/* For the table's present shape. Lasts until the transaction has ended. */
extern const WriteSetup *write_setup_open(Relation relation, TableChanges *changes);

/* Call it once nothing uses the transaction's setups. Cannot fail. */
extern void write_setup_end_transaction(void);
