/*
 * Copies the lake files of the data directory to WAL, when the library is preloaded.
 *
 * The core keeps a journal of the files that it creates and deletes. That goes to WAL before each
 * commit record, and again once the transaction has ended, so a user of the store has nothing to
 * do. Paths here are the core's keys. Those outside the data directory, or under a name that starts
 * with "pgsql_tmp", are not logged.
 */
#pragma once

/* Must come before any other transaction callback of ours is registered, so as to run last. */
extern void wal_init(void);

extern bool wal_logs_files(void);

/* The path within the data directory, until the next call; or NULL if backups do not copy it. */
extern const char *wal_relative_path(const char *path);

/* Logs the journal now, so that the commit need not do so while it holds locks. */
extern void wal_log_changes(void);

/* Logs a file as it is now, whoever wrote it. */
extern void wal_log_file(const char *path);

/* Logs that a folder exists. */
extern void wal_log_folder(const char *path);

/* Logs every file under a folder, whoever wrote it. */
extern void wal_log_tree(const char *path);

/*
 * Removes a folder, given by its plain path, and all under it. If it is in the data directory,
 * standbys do so too, even under "pgsql_tmp". Only warns, so it may follow a commit.
 */
extern void wal_remove_folder(const char *path);
