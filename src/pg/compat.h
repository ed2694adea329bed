/*
 * Everything that differs between the supported major versions of PostgreSQL. The rest of the shim
 * uses the newest version's names, and does not test PG_VERSION_NUM.
 */
#pragma once

#include "access/attnum.h"
#include "nodes/pathnodes.h"

#if PG_VERSION_NUM >= 160000
#include "storage/relfilelocator.h"
#include "varatt.h"

#define compat_count_heap_update(relation) pgstat_count_heap_update(relation, false, false)
#else
#include "storage/relfilenode.h"
#include "utils/acl.h"

typedef RelFileNode RelFileLocator;
#define RelFileLocatorEquals RelFileNodeEquals
#define rd_locator rd_node
#define relation_set_new_filelocator relation_set_new_filenode

typedef bool TU_UpdateIndexes;
#define TU_None false
#define mod_since_analyze changes_since_analyze
#define pgstat_get_local_beentry_by_index pgstat_fetch_stat_local_beentry
#define compat_count_heap_update(relation) pgstat_count_heap_update(relation, false)

/* `catalog` must be spelled as the name of its OID, such as TypeRelationId. */
#define object_aclcheck(catalog, object, role, mode) ACLCHECK_##catalog(object, role, mode)
#define object_ownercheck(catalog, object, role) OWNERCHECK_##catalog(object, role)
#define ACLCHECK_ForeignServerRelationId pg_foreign_server_aclcheck
#define ACLCHECK_TypeRelationId pg_type_aclcheck
#define OWNERCHECK_RelationRelationId pg_class_ownercheck
#endif

/*
 * ANALYZE_BLOCK_ARGS are the parameters of scan_analyze_next_block after the scan. In that function
 * ANALYZE_TAKE_BLOCK() takes the sample's next block without reading it, and is false at the end.
 */
#if PG_VERSION_NUM >= 170000
#include "common/file_utils.h" /* PG_TEMP_FILES_DIR */
#include "storage/read_stream.h"

#define ANALYZE_BLOCK_ARGS ReadStream *stream
#define ANALYZE_TAKE_BLOCK()                                                                       \
	BlockNumberIsValid(read_stream_next_block(stream, &(BufferAccessStrategy){NULL}))
#else
#define ANALYZE_BLOCK_ARGS BlockNumber block, BufferAccessStrategy strategy
#define ANALYZE_TAKE_BLOCK() true
#endif

/* Gives slot operations the callback by which foreign keys ask whether a row is uncommitted. */
#if PG_VERSION_NUM >= 170000
#define SET_IS_CURRENT_XACT_TUPLE(operations, callback)                                            \
	((operations).is_current_xact_tuple = (callback))
#else
#define SET_IS_CURRENT_XACT_TUPLE(operations, callback) ((void) 0)
#endif

/* Whether the planner answers IS NULL from a column's NOT NULL, and how to keep it from that. */
#define PLANNER_TRUSTS_NOT_NULL (PG_VERSION_NUM >= 170000)
#if PLANNER_TRUSTS_NOT_NULL
#define compat_forget_not_null(rel) ((rel)->notnullattnums = NULL)
#else
#define compat_forget_not_null(rel) ((void) 0)
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"

/* Its successor goes before a declaration, and ours are followed by it. */
#define pg_attribute_noreturn() __attribute__((noreturn))
#define compat_primary_key(relation) RelationGetPrimaryKeyIndex(relation, false)
#define compat_is_descending(path_key) ((path_key)->pk_cmptype == COMPARE_GT)
#define compat_returning_list(statement) ((statement)->returningClause->exprs)
#define compat_report_vacuum(relid, rows)                                                          \
	pgstat_report_vacuum(relid, false, rows, 0, GetCurrentTimestamp())
#define compat_collate_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define compat_ctype_is_c(collation) (pg_newlocale_from_collation(collation)->ctype_is_c)
#else
#define compat_primary_key(relation) RelationGetPrimaryKeyIndex(relation)
#define compat_is_descending(path_key) ((path_key)->pk_strategy == BTGreaterStrategyNumber)
#define compat_returning_list(statement) ((statement)->returningList)
#define compat_report_vacuum(relid, rows) pgstat_report_vacuum(relid, false, rows, 0)
#define compat_collate_is_c(collation) lc_collate_is_c(collation)
#define compat_ctype_is_c(collation) lc_ctype_is_c(collation)
#endif

/* Kinds of constraint and of generated column that only PostgreSQL 18 makes. */
#if PG_VERSION_NUM < 170000
#define CONSTRAINT_NOTNULL 'n'
#endif
#if PG_VERSION_NUM < 180000
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#endif

/* Runs a started query to its end. */
#if PG_VERSION_NUM >= 180000
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

/* Whether transaction_timeout has passed. It sets neither of the flags that other timeouts do. */
#if PG_VERSION_NUM >= 170000
#define compat_transaction_timed_out() (TransactionTimeoutPending && TransactionTimeout > 0)
#else
#define compat_transaction_timed_out() false
#endif

/* Whether the text of an integer may have underscores, or a prefix such as 0x. */
#define INTEGER_INPUT_IS_EXTENDED (PG_VERSION_NUM >= 160000)

/* A column's statistics target, or -1 for the default. */
extern int compat_statistics_target(Oid relid, AttrNumber attnum);

/* The members of a class, with at least those of this relation if it is a parent's child. */
extern List *compat_class_members(const EquivalenceClass *members_of, const RelOptInfo *rel);

/* An expression as it is below grouping sets. Above them, 18 marks the keys that they may null. */
extern Node *compat_before_grouping(const PlannerInfo *root, Node *expr);
