#include "core/delta/log_search.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "core/delta/checkpoint_hint.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

// Until a checkpoint passes this version, listing a local log costs no more than probing it.
constexpr int64_t kLongLogVersion = 200;

// The most versions that are asked for by name.
constexpr int64_t kMaxProbedVersions = 250;

// A gap of fewer commits than this is found. A longer one is taken for the end of the log.
constexpr int64_t kProbesPastEnd = 10;

int64_t LastWanted(int64_t version) { return version < 0 ? INT64_MAX : version; }

std::vector<ObjectInfo> ListFrom(const Location& table, int64_t version) {
  std::string before = CommitKey(table.key, version);
  before.resize(before.rfind('.'));
  return table.store->List(LogFolder(table.key), /*recursive=*/false, before);
}

// The commits from `first` to `version`, and the checkpoint at `checkpoint`, of those that exist.
// Nothing unless the commits reach `version`, or for the newest the checkpoint.
std::optional<LogListing> ProbeLog(const Location& table, int64_t first, int64_t version,
                                   int64_t checkpoint) {
  const int64_t needed = version < 0 ? checkpoint : version;
  if (needed - first > kMaxProbedVersions || first > INT64_MAX / 2) return std::nullopt;
  std::vector<FolderEntry> entries;
  const auto probe = [&](const std::string& key) {
    const bool found = table.store->Stat(key).has_value();
    if (found) entries.push_back({key.substr(key.rfind('/') + 1)});
    return found;
  };
  int64_t newest = first - 1;
  for (int64_t next = first; next <= std::min(LastWanted(version), newest + kProbesPastEnd);
       ++next) {
    if (next - first > kMaxProbedVersions) return std::nullopt;
    if (probe(CommitKey(table.key, next))) newest = next;
  }
  if (newest < needed) return std::nullopt;
  if (checkpoint >= first && checkpoint <= newest) probe(CheckpointKey(table.key, checkpoint));
  return LogListing(entries);
}

std::optional<LogListing> ListLocalLog(const Location& table, int64_t version) {
  if (int64_t checkpoint = ReadCheckpointHint(table).version; checkpoint > kLongLogVersion) {
    if (checkpoint > LastWanted(version)) {
      checkpoint = FindCheckpoint(table, version - kMaxProbedVersions, version);
    }
    std::optional<LogListing> listing =
        ProbeLog(table, std::max<int64_t>(checkpoint, 0), version, checkpoint);
    if (listing && listing->OldestVersion() >= 0) return listing;
  }
  const std::optional<std::vector<FolderEntry>> entries =
      table.store->Children(LogFolder(table.key));
  return entries ? std::optional(LogListing(*entries)) : std::nullopt;
}

std::optional<LogListing> ListRemoteLog(const Location& table, int64_t version) {
  const std::string folder = LogFolder(table.key);
  if (std::optional<std::vector<ObjectInfo>> objects = table.store->ListIfShort(folder)) {
    if (objects->empty() && !table.store->Children(folder)) return std::nullopt;
    return LogListing(std::move(*objects));
  }
  const int64_t last = LastWanted(version);
  if (const int64_t hint = ReadCheckpointHint(table).version; hint >= 0 && hint <= last) {
    LogListing listing(ListFrom(table, hint));
    if (listing.OldestVersion() >= 0 && listing.OldestVersion() <= last) return listing;
  }
  return ListLog(*table.store, table.key);
}

}  // namespace

std::optional<LogListing> ListLogFor(const Location& table, int64_t version) {
  return table.store->remote() ? ListRemoteLog(table, version) : ListLocalLog(table, version);
}

std::optional<LogListing> ListLogSince(const Location& table, int64_t base, int64_t version) {
  if (table.store->remote()) return LogListing(ListFrom(table, base));
  if (base <= kLongLogVersion) return std::nullopt;
  // The hint shows up a cleanup that has removed the commits after `base`, but not yet that one.
  const int64_t checkpoint = ReadCheckpointHint(table).version;
  return checkpoint > kLongLogVersion ? ProbeLog(table, base, version, checkpoint) : std::nullopt;
}

int64_t FindCheckpoint(const Location& table, int64_t first, int64_t last) {
  first = std::max<int64_t>(first, 0);
  if (!table.store->remote() && last - first <= kMaxProbedVersions) {
    while (last >= first && !table.store->Stat(CheckpointKey(table.key, last))) --last;
    return last >= first ? last : -1;
  }
  int64_t found = -1;
  for (const ObjectInfo& file : ListFrom(table, first)) {
    const int64_t version = std::strtoll(&file.key[file.key.rfind('/') + 1], nullptr, 10);
    if (version >= first && version <= last && file.key == CheckpointKey(table.key, version)) {
      found = version;
    }
  }
  return found;
}

}  // namespace carbonlake::delta
