// The names of a table's files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace carbonlake::delta {

inline constexpr std::string_view kLogFolderName = "_delta_log";

std::string LogFolder(std::string_view table_key);
std::string CommitKey(std::string_view table_key, int64_t version);
std::string CheckpointKey(std::string_view table_key, int64_t version);

// The key of what a log calls `uri`, which is absolute or relative to `folder`. Every data file,
// deletion vector and sidecar is found through here. The protocol lets the result lie outside the
// table's folder. Throws if it does and `folder` is confined, or if it lies in another store.
std::string ResolvePath(std::string_view folder, std::string_view uri);

// Equal for two spellings of a URI that differ in escaping, or in a "file:" before the path.
std::string CanonicalPath(std::string_view uri);

}  // namespace carbonlake::delta
