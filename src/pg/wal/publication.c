#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_publication.h"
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

/* Checks the rows of pg_publication_rel with `value` in `column`, this command's included. */
static void
check_members(AttrNumber column, Oid value)
{
	Relation catalog = table_open(PublicationRelRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(catalog, InvalidOid, false, SnapshotSelf, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Oid relid = ((Form_pg_publication_rel) GETSTRUCT(tuple))->prrelid;

		if (catalog_is_native(relid))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("cannot add lake table \"%s\" to a publication", get_rel_name(relid)),
			        errdetail("Logical replication would carry none of its changes."),
			        errhint("Read its folder from the other server with carbonlake.attach()."));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
check_new_publication(Oid publication)
{
	check_members(Anum_pg_publication_rel_prpubid, publication);
	if (GetPublication(publication)->alltables)
		ereport(NOTICE, errmsg("the publication will not carry the changes of lake tables"),
		        errhint("Its subscribers need the extension carbonlake, whose internal tables it "
		                "includes."));
}

static void
object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (next_object_access != NULL)
		next_object_access(access, class_id, object_id, sub_id, argument);
	if (access != OAT_POST_CREATE || IsBinaryUpgrade)
		return;
	if (class_id == PublicationRelationId && OidIsValid(catalog_access_method()))
		check_new_publication(object_id);
	else if (class_id == PublicationRelRelationId)
		check_members(Anum_pg_publication_rel_oid, object_id);
}

void
publication_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = object_accessed;
}
