/*
 * A file is logged only after it is complete and synced. So a base backup holds every file whose
 * first record precedes its start, and replay supplies the rest.
 *
 * Functions that take an `elevel` may run after a commit, when an error would be a PANIC.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "carbonlake/data_directory.h"
#include "pg/lake.h"
#include "pg/wal/record.h"
#include "pg/wal/wal.h"

/* Other backends' commits wait while a record is copied, and replay syncs after each. */
#define PART_BYTES ((uint64) 2 << 20)
#define LOG_PART_BYTES ((uint64) 256 << 20)

#define VERSION_DIGITS 20

static bool logs_files;

/* PostgreSQL's wiki keeps the list of reserved ids, and we have none there yet. */
static int resource_manager_id = RM_EXPERIMENTAL_ID;

bool
wal_logs_files(void)
{
	return logs_files;
}

static bool
is_logging(void)
{
	return logs_files && !RecoveryInProgress();
}

static void
begin_record(const char *path)
{
	XLogBeginInsert();
	XLogRegisterData(unconstify(char *, path), strlen(path) + 1);
}

/* No commit record may follow, so the WAL writer is told to flush this one. */
static XLogRecPtr
end_record(uint8 kind)
{
	XLogRecPtr end = XLogInsert((RmgrId) resource_manager_id, kind);

	XLogSetAsyncXactLSN(end);
	return end;
}

static XLogRecPtr
log_path(uint8 kind, const char *path)
{
	begin_record(path);
	return end_record(kind);
}

/* Sets errno if it fails. */
static bool
read_exactly(int fd, char *buffer, size_t size_bytes)
{
	while (size_bytes > 0)
	{
		ssize_t got = read(fd, buffer, size_bytes);

		if (got == 0)
			errno = EIO;
		if (got <= 0)
			return false;
		buffer += got;
		size_bytes -= got;
	}
	return true;
}

/* Sets errno if it fails. */
static bool
log_contents(const char *path, int fd, const struct stat *status)
{
	FilePart part = {0, status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
	uint64 part_bytes = is_in_delta_log(path) ? LOG_PART_BYTES : PART_BYTES;
	char *buffer = palloc_extended(Min(part_bytes, part.file_size_bytes), MCXT_ALLOC_NO_OOM);
	int error = 0;

	if (buffer == NULL)
	{
		errno = ENOMEM;
		return false;
	}
	do
	{
		uint32 size_bytes = (uint32) Min(part_bytes, part.file_size_bytes - part.offset_bytes);

		CHECK_FOR_INTERRUPTS();
		if (!read_exactly(fd, buffer, size_bytes))
		{
			error = errno;
			break;
		}
		begin_record(path);
		XLogRegisterData((char *) &part, sizeof(part));
		XLogRegisterData(buffer, size_bytes);
		(void) end_record(RECORD_WRITE_FILE);
		part.offset_bytes += size_bytes;
	} while (part.offset_bytes < part.file_size_bytes);
	pfree(buffer);
	errno = error;
	return error == 0;
}

/*
 * Logs a file's contents, or that there is no such file. If another process replaces or deletes it
 * meanwhile, its record may come before ours, so we log again. Returns the end of a removal's
 * record, or else InvalidXLogRecPtr.
 */
static XLogRecPtr
log_state(const char *path, int elevel)
{
	for (;;)
	{
		int fd = OpenTransientFile(path, O_RDONLY | PG_BINARY);
		struct stat status;
		bool logged;

		if (fd < 0 && errno == ENOENT)
		{
			XLogRecPtr end = log_path(RECORD_REMOVE_FILE, path);

			if (access(path, F_OK) != 0)
				return end;
			continue;
		}

		/* A folder that was removed may be back already, and comes with its files. */
		logged = fd >= 0 && fstat(fd, &status) == 0 &&
		         (S_ISDIR(status.st_mode) || log_contents(path, fd, &status)) &&
		         fstat(fd, &status) == 0;
		if (!logged)
			ereport(elevel, errcode_for_file_access(),
			        errmsg("could not copy file \"%s\" to WAL: %m", lake_printable(path)));
		if (fd >= 0)
			CloseTransientFile(fd);
		if (!logged || status.st_nlink > 0)
			return InvalidXLogRecPtr;
	}
}

/* Logs the oldest checkpoint of a Delta log, and the commit of its version. */
static void
log_oldest_checkpoint(const char *folder, int elevel)
{
	DIR *directory = AllocateDir(folder);
	char version[VERSION_DIGITS + 1] = "";
	const struct dirent *entry;

	if (directory == NULL && errno == ENOENT)
		return;
	while ((entry = ReadDirExtended(directory, folder, elevel)) != NULL)
	{
		if (strstr(entry->d_name, ".checkpoint.") == entry->d_name + VERSION_DIGITS &&
		    entry->d_name[0] != '.' && (version[0] == '\0' || strcmp(entry->d_name, version) < 0))
			strlcpy(version, entry->d_name, sizeof(version));
	}
	if (version[0] != '\0')
	{
		rewinddir(directory);
		while ((entry = ReadDirExtended(directory, folder, elevel)) != NULL)
		{
			if (strncmp(entry->d_name, version, VERSION_DIGITS) == 0)
				(void) log_state(psprintf("%s/%s", folder, entry->d_name), elevel);
		}
	}
	FreeDir(directory);
}

/*
 * A checkpoint is logged after its commit, so a crash may have kept it out of WAL. It is logged
 * again before a copy loses the files that it stands for. `trimmed` is the log that this was last
 * done for.
 */
static void
secure_trimmed_log(const char *path, char trimmed[MAXPGPATH], int elevel)
{
	char folder[MAXPGPATH];

	if (!is_in_delta_log(path) || access(path, F_OK) == 0)
		return;
	strlcpy(folder, path, sizeof(folder));
	get_parent_directory(folder);
	if (strcmp(folder, trimmed) == 0)
		return;
	strlcpy(trimmed, folder, MAXPGPATH);
	log_oldest_checkpoint(folder, elevel);
}

static void
log_journal(int elevel)
{
	XLogRecPtr last_removal = InvalidXLogRecPtr;
	char trimmed[MAXPGPATH];
	const char *path;

	trimmed[0] = '\0';
	while ((path = cl_take_changed_file()) != NULL)
	{
		if (!is_logging())
			continue;
		if (is_temporary(path) && access(path, F_OK) != 0)
			(void) log_path(RECORD_REMOVE_FILE, path);
		else
		{
			XLogRecPtr removal;

			secure_trimmed_log(path, trimmed, elevel);
			removal = log_state(path, elevel);
			last_removal = Max(last_removal, removal);
		}
	}

	/* Or else crash recovery might bring an erased file back. */
	if (last_removal != InvalidXLogRecPtr)
		XLogFlush(last_removal);
}

const char *
wal_relative_path(const char *path)
{
	const char *relative;

	lake_check(cl_backed_up_path(path, &relative));
	return relative;
}

void
wal_log_changes(void)
{
	log_journal(ERROR);
}

void
wal_log_file(const char *path)
{
	const char *relative = wal_relative_path(path);

	if (is_logging() && relative != NULL)
		(void) log_state(relative, ERROR);
}

void
wal_log_folder(const char *path)
{
	const char *relative = wal_relative_path(path);

	if (is_logging() && relative != NULL)
		(void) log_path(RECORD_CREATE_FOLDER, relative);
}

void
wal_log_tree(const char *path)
{
	if (!is_logging() || wal_relative_path(path) == NULL)
		return;
	lake_check(cl_note_changed_folder(path));
	wal_log_changes();
}

void
wal_remove_folder(const char *path)
{
	size_t prefix_bytes = strlen(DataDir) + 1;

	if (is_logging() && path_is_prefix_of_path(DataDir, path) && strlen(path) > prefix_bytes)
		XLogFlush(log_path(RECORD_REMOVE_FOLDER, path + prefix_bytes));
	if (access(path, F_OK) == 0)
		(void) rmtree(path, true);
}

static void
on_transaction_event(XactEvent event, void *argument)
{
	bool may_fail = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
	                event == XACT_EVENT_PARALLEL_PRE_COMMIT;

	log_journal(may_fail ? ERROR : WARNING);
}

void
wal_init(void)
{
	/* Only preloading can define a setting of the postmaster, and only then is this one used. */
	DefineCustomIntVariable(
	    "carbonlake.wal_resource_manager_id", "ID of the WAL records that hold lake files.",
	    "Change it only if another extension has the same, and only after a clean shutdown.",
	    &resource_manager_id, RM_EXPERIMENTAL_ID, RM_MIN_CUSTOM_ID, RM_MAX_CUSTOM_ID,
	    process_shared_preload_libraries_in_progress ? PGC_POSTMASTER : PGC_SIGHUP, 0, NULL, NULL,
	    NULL);
	logs_files = process_shared_preload_libraries_in_progress && XLogIsNeeded();
	lake_check(cl_set_data_directory(DataDir, logs_files));
	if (process_shared_preload_libraries_in_progress)
		redo_register((RmgrId) resource_manager_id);
	if (logs_files)
		RegisterXactCallback(on_transaction_event, NULL);
}
