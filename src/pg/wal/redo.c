/* Replays our records. No checkpoint syncs these files, so each record is synced as it is done. */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "storage/fd.h"

#include "pg/wal/record.h"

#define TEMPORARY_NAME ".redo.tmp"

typedef struct FileRecord
{
	uint8 kind;
	const char *path;
	FilePart part; /* The rest is for RECORD_WRITE_FILE. */
	const char *bytes;
	size_t size_bytes;
} FileRecord;

static FileRecord
decode(XLogReaderState *reader)
{
	const char *data = XLogRecGetData(reader);
	size_t total_bytes = XLogRecGetDataLen(reader);
	size_t path_bytes = strnlen(data, total_bytes) + 1;
	FileRecord record = {.kind = XLogRecGetInfo(reader) & ~XLR_INFO_MASK, .path = data};
	size_t header_bytes = path_bytes + (record.kind == RECORD_WRITE_FILE ? sizeof(FilePart) : 0);

	if (record.kind > RECORD_REMOVE_FOLDER)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot replay carbonlake WAL record of unknown kind %u", record.kind),
		        errdetail("A newer version of carbonlake wrote it, or another extension with the "
		                  "same resource manager ID."),
		        errhint("Upgrade carbonlake on this server, or give "
		                "carbonlake.wal_resource_manager_id the value that the primary has."));
	if (header_bytes > total_bytes || path_bytes == 1 || path_bytes > MAXPGPATH ||
	    !path_is_relative_and_below_cwd(record.path))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("invalid carbonlake WAL record"));
	memcpy(&record.part, data + path_bytes, header_bytes - path_bytes);
	record.bytes = data + header_bytes;
	record.size_bytes = total_bytes - header_bytes;
	return record;
}

static void
find_parent(const char *path, char parent[MAXPGPATH])
{
	strlcpy(parent, path, MAXPGPATH);
	get_parent_directory(parent);
	if (parent[0] == '\0')
		strlcpy(parent, ".", MAXPGPATH);
}

static void
sync_parent(const char *path)
{
	char parent[MAXPGPATH];

	find_parent(path, parent);
	if (access(parent, F_OK) == 0)
		fsync_fname(parent, true);
}

/* A folder that exists is synced already, as crash recovery starts by syncing them all. */
static void
create_folder(const char *folder)
{
	char parent[MAXPGPATH];

	if (access(folder, F_OK) == 0)
		return;
	find_parent(folder, parent);
	create_folder(parent);
	if (MakePGDirectory(folder) != 0 && errno != EEXIST)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not create directory \"%s\": %m", folder));
	fsync_fname(parent, true);
}

/* Retention and foreign tables' time travel go by the files' times, so those are kept. */
static void
write_part(const char *path, int flags, const FileRecord *record)
{
	const struct timespec times[2] = {
	    {.tv_nsec = UTIME_OMIT},
	    {.tv_sec = record->part.modified_seconds, .tv_nsec = record->part.modified_nanos}};
	int fd = OpenTransientFile(path, O_WRONLY | O_CREAT | PG_BINARY | flags);
	bool succeeded = fd >= 0;

	for (size_t done = 0; succeeded && done < record->size_bytes;)
	{
		ssize_t written = pwrite(fd, record->bytes + done, record->size_bytes - done,
		                         (off_t) (record->part.offset_bytes + done));

		if (written == 0)
			errno = ENOSPC;
		succeeded = written > 0;
		done += written;
	}
	if (!succeeded || futimens(fd, times) != 0 || pg_fsync(fd) != 0 || CloseTransientFile(fd) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path));
}

static bool
is_in_place(const FileRecord *record)
{
	struct stat status;

	return stat(record->path, &status) == 0 && (size_t) status.st_size == record->size_bytes &&
	       status.st_mtim.tv_sec == record->part.modified_seconds &&
	       status.st_mtim.tv_nsec == record->part.modified_nanos;
}

/*
 * A file in one record appears whole. A larger one grows under its own name, which nothing uses
 * until a commit does: a base backup of this server could miss a file that is being renamed, and
 * with it the parts that its WAL does not reach back to.
 */
static void
write_file(const FileRecord *record)
{
	char folder[MAXPGPATH];
	char temporary[MAXPGPATH];

	find_parent(record->path, folder);
	create_folder(folder);
	if (record->size_bytes < record->part.file_size_bytes)
	{
		write_part(record->path, 0, record);
		if (record->part.offset_bytes == 0)
			fsync_fname(folder, true);
	}
	else if (!is_in_place(record))
	{
		join_path_components(temporary, folder, TEMPORARY_NAME);
		write_part(temporary, O_TRUNC, record);
		if (rename(temporary, record->path) != 0)
			ereport(ERROR, errcode_for_file_access(),
			        errmsg("could not rename file \"%s\" to \"%s\": %m", temporary, record->path));
		fsync_fname(folder, true);
	}
}

static void
remove_file(const char *path)
{
	if (remove(path) == 0)
		sync_parent(path);
	else if (errno != ENOENT && errno != ENOTEMPTY && errno != EEXIST)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not remove file \"%s\": %m", path));
}

static void
remove_folder(const char *path)
{
	if (access(path, F_OK) != 0)
		return;
	(void) rmtree(path, true);
	sync_parent(path);
}

static void
redo(XLogReaderState *reader)
{
	FileRecord record = decode(reader);

	/* Once a file is gone, or a version published, recovery must not end at an earlier point. */
	if (!is_temporary(record.path) &&
	    (record.kind == RECORD_REMOVE_FILE || record.kind == RECORD_REMOVE_FOLDER ||
	     is_in_delta_log(record.path)))
		XLogFlush(reader->EndRecPtr);

	switch (record.kind)
	{
		case RECORD_WRITE_FILE:
			write_file(&record);
			break;
		case RECORD_REMOVE_FILE:
			remove_file(record.path);
			break;
		case RECORD_CREATE_FOLDER:
			create_folder(record.path);
			break;
		default:
			remove_folder(record.path);
			break;
	}
}

/* Redo's error context calls this too, so it must not fail. */
static void
describe(StringInfo out, XLogReaderState *reader)
{
	const char *data = XLogRecGetData(reader);

	appendBinaryStringInfo(out, data, (int) strnlen(data, XLogRecGetDataLen(reader)));
}

static const char *
identify(uint8 info)
{
	static const char *const names[] = {"WRITE_FILE", "REMOVE_FILE", "CREATE_FOLDER",
	                                    "REMOVE_FOLDER"};
	size_t kind = info >> 4;

	return kind < lengthof(names) ? names[kind] : NULL;
}

/* Without this, a record that follows its commit would reopen the transaction in a slot. */
static void
skip_decoding(struct LogicalDecodingContext *context, struct XLogRecordBuffer *buffer)
{
}

void
redo_register(RmgrId id)
{
	static RmgrData manager = {.rm_name = "carbonlake",
	                           .rm_redo = redo,
	                           .rm_desc = describe,
	                           .rm_identify = identify,
	                           .rm_decode = skip_decoding};

	RegisterCustomRmgr(id, &manager);
}
