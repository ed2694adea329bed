// The server's data directory, which base backups copy and WAL keeps up to date. The local store
// reports here what it does in there. All of this is thread-safe, but for Configure().
//
// As in PostgreSQL, whatever has or lies under a name that starts with "pgsql_tmp" is not copied,
// and counts as outside.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace carbonlake::data_directory {

// Until this is called, or if `folder` is empty, every key is outside. Empties the journal.
void Configure(const std::string& folder, bool keep_journal);

// The key's path within the data directory, or nothing if it is outside.
std::optional<std::string> RelativePath(std::string_view key);

// False if a file of this name would make pg_basebackup fail. Any key outside fits.
bool FitsInBackup(std::string_view key);

// Records that a file has been created or deleted, if it is inside and a journal is kept.
void NoteChange(std::string_view key);

// Takes the oldest relative path out of the journal.
std::optional<std::string> TakeChange();

}  // namespace carbonlake::data_directory
