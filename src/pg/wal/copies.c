#include "postgres.h"

#include "access/xlog.h"
#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"

#include "pg/wal/copies.h"
#include "pg/wal/wal.h"

/* A base backup takes paths of 99 bytes, and a slash and a deletion vector's name need 57. */
#define MAX_FOLDER_BYTES 42

static bool
has_physical_slot(void)
{
	bool found = false;

	if (max_replication_slots == 0)
		return false;
	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots && !found; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		found = slot->in_use && SlotIsPhysical(slot);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return found;
}

/* Only logical senders connect to a database. */
static bool
has_physical_sender(void)
{
	for (int i = 0; i < max_wal_senders; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];
		const PGPROC *process;
		pid_t pid;

		SpinLockAcquire(&sender->mutex);
		pid = sender->pid;
		SpinLockRelease(&sender->mutex);
		process = BackendPidGetProc(pid);
		if (process != NULL && !OidIsValid(process->databaseId))
			return true;
	}
	return false;
}

/* A sign that someone relies on WAL to copy the data directory, or NULL. */
static const char *
sign_of_replication(void)
{
	if (XLogArchivingActive())
		return "WAL archiving is on";
	if (has_physical_slot())
		return "a physical replication slot exists";
	if (has_physical_sender())
		return "a standby or a base backup is connected";
	return NULL;
}

void
copies_check_writable(const NativeTable *table)
{
	const char *folder = wal_relative_path(table->path);
	const char *sign;

	if (folder == NULL)
		return;
	if (strlen(folder) > MAX_FOLDER_BYTES)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
		        errmsg("a location's path in the data directory cannot be longer than %d bytes",
		               MAX_FOLDER_BYTES),
		        errdetail("pg_basebackup would fail on the names of the table's files."),
		        errhint("Omit the option, or choose a folder outside the data directory."));

	sign = wal_logs_files() ? NULL : sign_of_replication();
	if (sign != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("cannot write to lake table \"%s\" in the data directory while %s",
		               get_rel_name(table->relid), sign),
		        errdetail("Its files are not written to WAL, so standbys and recovered backups "
		                  "would lack them."),
		        errhint("Add carbonlake to shared_preload_libraries on this server and its "
		                "standbys. Or keep the table on storage of its own, with option "
		                "\"location\" or setting carbonlake.default_location."));
}
