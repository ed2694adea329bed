#include "core/delta/paths.h"

#include "core/base/error.h"
#include "core/store/confinement.h"
#include "core/store/location.h"
#include "core/store/s3/server.h"

namespace carbonlake::delta {
namespace {

std::string VersionKey(std::string_view table_key, int64_t version, std::string_view suffix) {
  const std::string digits = std::to_string(version);
  return Cat(LogFolder(table_key), '/', std::string(20 - digits.size(), '0'), digits, suffix);
}

// A log never chooses a store, a server or credentials. Those are the table's.
std::string KeyOfUrl(std::string_view folder, std::string_view url, std::string_view decoded) {
  const std::string_view scheme = UrlScheme(url);
  if (!s3::IsKey(folder) && scheme == "file") return ParseLocation(url).key;
  if (s3::IsKey(folder) && scheme.starts_with("s3")) return s3::KeyBeside(folder, decoded);
  throw Error(ErrorCode::kUnsupported,
              Cat("the Delta log of \"", folder, "\" names a file in another store, by a ", scheme,
                  ": URL"),
              "A table's files must be in the same store as its log.");
}

std::string KeyOfUri(std::string_view folder, std::string_view uri) {
  const std::string path = PercentDecode(uri);
  if (path.empty() || path.find('\0') != std::string::npos) {
    throw Error(ErrorCode::kCorrupt,
                Cat("the Delta log of \"", folder, "\" holds an invalid path \"", uri, '"'));
  }
  if (!UrlScheme(uri).empty()) return KeyOfUrl(folder, uri, path);
  if (!uri.starts_with('/')) return JoinKey(folder, path);
  return Cat(s3::IsKey(folder) ? s3::BucketKey(folder) : "", path);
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
  std::string key = KeyOfUri(folder, uri);
  // An object store would take these for names.
  if (s3::IsKey(key) && key.find("./") != std::string::npos) key = WithoutDots(key);
  const std::string_view confining = ConfiningFolder(folder);
  return confining.empty() ? key : KeepInside(confining, key);
}

std::string CanonicalPath(std::string_view uri) {
  if (uri.starts_with("file:/")) {
    uri.remove_prefix(uri.find('/'));
    while (uri.starts_with("//")) uri.remove_prefix(1);
  }
  return PercentDecode(uri);
}

}  // namespace carbonlake::delta
