#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_publication_rel.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/native/catalog.h"
#include "pg/wal/publication.h"

static object_access_hook_type next_object_access;

void
publication_set_identity(Oid relid)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple entry = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;

	if (!HeapTupleIsValid(entry))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	form = (Form_pg_class) GETSTRUCT(entry);
	if (form->relkind == RELKIND_RELATION && form->relreplident != REPLICA_IDENTITY_FULL)
	{
		form->relreplident = REPLICA_IDENTITY_FULL;
		CatalogTupleUpdate(classes, &entry->t_self, entry);
		CommandCounterIncrement();
	}
	table_close(classes, RowExclusiveLock);
}

/* The table of a row of pg_publication_rel that this command has inserted. */
static Oid
published_table(Oid membership)
{
	Relation catalog = table_open(PublicationRelRelationId, AccessShareLock);
	Oid relid = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_publication_rel_oid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(membership));
	scan = systable_beginscan(catalog, PublicationRelObjectIndexId, true, SnapshotSelf, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
		relid = ((Form_pg_publication_rel) GETSTRUCT(tuple))->prrelid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relid;
}

static void
object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	Oid relid;

	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, argument);
	if (access != OAT_POST_CREATE || class_id != PublicationRelRelationId || IsBinaryUpgrade)
		return;
	relid = published_table(object_id);
	if (catalog_is_native(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot add lake table \"%s\" to a publication", get_rel_name(relid)),
		        errdetail("Logical replication would carry none of its changes."),
		        errhint("Read its folder from the other server with carbonlake.attach()."));
}

void
publication_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = object_accessed;
}
