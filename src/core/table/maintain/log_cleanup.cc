#include "core/table/maintain/log_cleanup.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint.h"
#include "core/delta/checkpoint_hint.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"

namespace carbonlake {
namespace {

constexpr std::string_view kSidecarFolder = "_delta_log/_sidecars/";

// Of a commit, a checkpoint, a checksum or a compacted log, or Hadoop's checksum of one. Else -1.
int64_t VersionOfLogFile(const FolderFile& file) {
  constexpr size_t kDigits = 20;
  std::string_view name = file.name();
  if (file.path.size() != delta::kLogFolderName.size() + 1 + name.size()) return -1;
  if (name.starts_with('.') && name.ends_with(".crc")) name.remove_prefix(1);
  if (name.find('.') != kDigits) return -1;
  int64_t version = -1;
  const auto result = std::from_chars(name.data(), name.data() + kDigits, version);
  return result.ptr == name.data() + kDigits ? version : -1;
}

// The names of the sidecars of the checkpoints from `first_version` on.
std::set<std::string, std::less<>> FindUsedSidecars(const Location& table,
                                                    const std::vector<FolderFile>& files,
                                                    int64_t first_version) {
  std::set<std::string, std::less<>> names;
  const auto visit = [&](const delta::Json& action) {
    if (action["sidecar"].null()) return;
    const std::string path = PercentDecode(action["sidecar"].String("path"));
    names.insert(path.substr(path.rfind('/') + 1));
  };
  for (const FolderFile& file : files) {
    CheckCancel();
    if (VersionOfLogFile(file) < first_version) continue;
    if (file.name().find(".checkpoint.") == std::string_view::npos) continue;
    const ObjectInfo object = delta::StatLogFile(*table.store, JoinKey(table.key, file.path));
    if (file.path.ends_with(".parquet")) {
      delta::VisitRetainedActions(table.store, object, visit);
    } else if (file.path.ends_with(".json")) {
      delta::ForEachAction(delta::ReadLogFile(*table.store, object), object.key,
                           [&](const delta::Json& action, delta::JsonParser&) { visit(action); });
    }
  }
  return names;
}

}  // namespace

std::vector<FolderFile> FindExpiredLogFiles(const Location& table,
                                            const std::vector<FolderFile>& files,
                                            int64_t first_version, int64_t sidecar_cutoff_millis) {
  const delta::LogListing listing = delta::ListLog(*table.store, table.key);
  const int64_t checkpoint = listing.Select(first_version, table.key).checkpoint_version;
  std::vector<FolderFile> expired;
  std::vector<FolderFile> sidecars;
  for (const FolderFile& file : files) {
    const int64_t version = VersionOfLogFile(file);
    if (version >= 0 && version < checkpoint) expired.push_back(file);
    if (file.path.starts_with(kSidecarFolder) && file.path.ends_with(".parquet") &&
        file.modified_millis <= sidecar_cutoff_millis) {
      sidecars.push_back(file);
    }
  }
  std::ranges::stable_sort(expired, {}, VersionOfLogFile);
  if (!expired.empty()) {
    delta::ReadState(table, listing.Select(checkpoint, table.key), nullptr);
    // Other engines believe the hint, so it must not outlast its checkpoint.
    if (const int64_t hinted = delta::ReadCheckpointHint(table).version;
        hinted >= 0 && hinted < checkpoint) {
      expired.insert(expired.begin(), {JoinKey(delta::kLogFolderName, delta::kCheckpointHintName)});
    }
  }
  if (sidecars.empty()) return expired;
  const auto used = FindUsedSidecars(table, files, std::max<int64_t>(checkpoint, 0));
  std::ranges::copy_if(sidecars, std::back_inserter(expired),
                       [&](const FolderFile& file) { return !used.contains(file.name()); });
  return expired;
}

}  // namespace carbonlake
