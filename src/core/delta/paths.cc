#include "core/delta/paths.h"

#include "core/base/error.h"
#include "core/store/location.h"

namespace carbonlake::delta {
namespace {

std::string VersionKey(std::string_view table_key, int64_t version, std::string_view suffix) {
  const std::string digits = std::to_string(version);
  return Cat(LogFolder(table_key), '/', std::string(20 - digits.size(), '0'), digits, suffix);
}

}  // namespace

std::string LogFolder(std::string_view table_key) { return JoinKey(table_key, kLogFolderName); }

std::string CommitKey(std::string_view table_key, int64_t version) {
  return VersionKey(table_key, version, ".json");
}

std::string CheckpointKey(std::string_view table_key, int64_t version) {
  return VersionKey(table_key, version, ".checkpoint.parquet");
}

std::string ResolvePath(std::string_view folder, std::string_view uri) {
  if (!UrlScheme(uri).empty()) return ParseLocation(uri).key;
  std::string path = PercentDecode(uri);
  if (path.empty() || path.find('\0') != std::string::npos) {
    throw Error(ErrorCode::kCorrupt,
                Cat("the Delta log of \"", folder, "\" holds an invalid path \"", uri, '"'));
  }
  return uri.starts_with('/') ? path : JoinKey(folder, path);
}

std::string CanonicalPath(std::string_view uri) {
  if (uri.starts_with("file:/")) {
    uri.remove_prefix(uri.find('/'));
    while (uri.starts_with("//")) uri.remove_prefix(1);
  }
  return PercentDecode(uri);
}

}  // namespace carbonlake::delta
