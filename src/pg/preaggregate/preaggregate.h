/* Pre-aggregates: partial aggregates that are kept for each data file of a lake table. */
#pragma once

#include "access/htup.h"

#include "pg/pushdown/aggregates.h"

/* Its lists hold strings. In the expressions, $1 stands for the first of `columns`, and so on. */
typedef struct Definition
{
	Oid relid;
	const char *name;
	List *columns;
	List *group_by;
	List *measures;
} Definition;

/* definitions.c: the catalog. Changes follow the transaction, and invalidate the table's plans. */

/* Keeps definitions in step with their tables' DDL. */
extern void preaggregate_init(void);

/* Invalid if this database lacks the extension, or it is being dropped. */
extern Oid definitions_catalog(void);

/* Those of all tables if `relid` is invalid. */
extern List *definitions_of(Oid relid);
extern const Definition *definition_find(Oid relid, const char *name);
extern void definition_insert(const Definition *definition);
extern void definition_delete(const Definition *definition);
extern Definition *definition_from_row(HeapTuple row, TupleDesc descriptor);

/* Between lists of strings and text[]. NULL elements are an error. */
extern List *strings_from_array(Datum array);
extern Datum strings_to_array(List *strings);

/* folders.c: where the partial aggregates are. Removing them loses nothing but time. */

extern char *preaggregate_folder(Oid relid, const char *name);
extern void preaggregate_measure_folder(const Definition *definition, int64 *num_files,
                                        int64 *size_bytes);
extern void preaggregate_remove_folder(const Definition *definition);

/* Removes this database's folders that belong to no definition, as after a rollback. */
extern void preaggregate_sweep_folders(void);

/* That, and the table's partial aggregates of data files that `newest` lacks. */
extern void preaggregate_sweep_files(Oid relid, const cl_snapshot *newest);

/* parse.c. Each raises an error for an entry that is not a valid key or measure. */

/* Takes entries as the user wrote them. */
extern Definition *definition_create(Relation relation, const char *name, List *group_by,
                                     List *measures);

/* The keys and then the measures, with Vars of `varno`, simplified as a query's would be. */
extern List *definition_exprs(const Definition *definition, Relation relation, Index varno);

/* Some of the definition's entries, with the names of their columns. */
extern List *definition_texts(const Definition *definition, Relation relation, List *entries);

/* use.c */

/*
 * The pre-aggregate to use for an aggregation of the builder's table, or NIL. It can be copied with
 * a plan.
 */
extern List *preaggregate_choose(PlannerInfo *root, const QueryBuilder *builder,
                                 const Aggregation *aggregation);
extern const char *preaggregate_name(List *choice);

/* At execution, before the query's own keys and aggregates. */
extern void preaggregate_use(QueryBuilder *builder, List *choice);

/* Makes the partial aggregates of every file now. Raises an error if the core cannot. */
extern void preaggregate_build(const Definition *definition, Relation relation);
