/*
 * Our WAL records. Each starts with a path that is relative to the data directory, and a zero byte.
 * Replaying one twice is harmless.
 */
#pragma once

#include "access/rmgr.h"
#include "common/string.h"

#define RECORD_WRITE_FILE 0x00  /* After the path come a FilePart, unaligned, and its bytes. */
#define RECORD_REMOVE_FILE 0x10 /* Or a folder, if it is empty. */
#define RECORD_CREATE_FOLDER 0x20
#define RECORD_REMOVE_FOLDER 0x30

typedef struct FilePart
{
	uint64 offset_bytes;
	uint64 file_size_bytes;
	int64 modified_seconds;
	int64 modified_nanos;
} FilePart;

/* Readers find the files of a Delta log by listing, so they must never see a part of one. */
static inline bool
is_in_delta_log(const char *path)
{
	return strstr(path, "/_delta_log/") != NULL;
}

/* A file that was still being written. No reader uses it, and only a base backup copies it. */
static inline bool
is_temporary(const char *path)
{
	return strstr(path, "/.") != NULL && pg_str_endswith(path, ".tmp");
}

/* Registers the resource manager. Only while the library is being preloaded. */
extern void redo_register(RmgrId id);
