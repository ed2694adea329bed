/*
 * Partial aggregates are kept in the data directory, and not with their table. So they need no
 * right to write there, and a standby or a restored copy makes its own without touching another's.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "carbonlake/maintain.h"
#include "pg/lake.h"
#include "pg/preaggregate/preaggregate.h"
#include "pg/wal/wal.h"

/* Base backups and WAL leave out a folder whose name starts like this. */
static char *
database_folder(void)
{
	return psprintf("%s/carbonlake/%u/pgsql_tmp_preaggregates", DataDir, MyDatabaseId);
}

char *
preaggregate_folder(Oid relid, const char *name)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) name, (int) strlen(name), 0);

	return psprintf("%s/%u-" UINT64_FORMAT, database_folder(), relid, hash);
}

/* The paths of a folder's entries that are not hidden. A missing folder has none. */
static List *
list_folder(const char *folder)
{
	DIR *directory = AllocateDir(folder);
	const struct dirent *entry;
	List *paths = NIL;

	if (directory == NULL && errno == ENOENT)
		return NIL;
	while ((entry = ReadDirExtended(directory, folder, WARNING)) != NULL)
	{
		if (entry->d_name[0] != '.')
			paths = lappend(paths, psprintf("%s/%s", folder, entry->d_name));
	}
	FreeDir(directory);
	return paths;
}

void
preaggregate_measure_folder(const Definition *definition, int64 *num_files, int64 *size_bytes)
{
	ListCell *cell;

	*num_files = *size_bytes = 0;
	foreach (cell, list_folder(preaggregate_folder(definition->relid, definition->name)))
	{
		struct stat status;

		CHECK_FOR_INTERRUPTS();
		if (stat(lfirst(cell), &status) != 0)
			continue;
		*num_files += 1;
		*size_bytes += status.st_size;
	}
}

void
preaggregate_remove_folder(const Definition *definition)
{
	wal_remove_folder(preaggregate_folder(definition->relid, definition->name));
}

void
preaggregate_sweep_folders(void)
{
	List *folders = list_folder(database_folder());
	List *wanted = NIL;
	ListCell *cell;

	foreach (cell, definitions_of(InvalidOid))
	{
		const Definition *definition = lfirst(cell);

		wanted =
		    lappend(wanted, makeString(preaggregate_folder(definition->relid, definition->name)));
	}
	foreach (cell, folders)
	{
		if (!list_member(wanted, makeString(lfirst(cell))))
			wal_remove_folder(lfirst(cell));
	}
}

void
preaggregate_sweep_files(Oid relid, const cl_snapshot *newest)
{
	ListCell *cell;

	preaggregate_sweep_folders();
	foreach (cell, definitions_of(relid))
	{
		const Definition *definition = lfirst(cell);

		lake_check(cl_preaggregate_sweep(preaggregate_folder(relid, definition->name), newest));
	}
}
