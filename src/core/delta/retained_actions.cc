#include "core/delta/retained_actions.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/delta/retention.h"

namespace carbonlake::delta {
namespace {

std::string TombstoneKey(std::string_view path, const DeletionVector* vector) {
  std::string key = CanonicalPath(path);
  if (vector != nullptr) key += '\0' + vector->UniqueId();
  return key;
}

Tombstone ParseTombstone(const Json& json) {
  Tombstone tombstone{.path = std::string(json.String("path")),
                      .deleted_millis = json.IntOr("deletionTimestamp", 0),
                      .size_bytes = json.IntOr("size", -1)};
  if (const Json& values = json["partitionValues"]; !values.null()) {
    StringMap& map = tombstone.partition_values.emplace();
    for (const Json& value : values.children) {
      map.Add(value.key, value.null() ? std::nullopt : std::optional(value.text));
    }
  }
  // Some writers' checkpoints spell "no vector" as a struct of empty values.
  if (const Json& vector = json["deletionVector"]; !vector["storageType"].text.empty()) {
    tombstone.deletion_vector = ParseDeletionVector(vector);
  }
  return tombstone;
}

class RetainedReplay {
 public:
  explicit RetainedReplay(int64_t expiry_millis) : expiry_millis_(expiry_millis) {}

  void ReadFile(ObjectStore& store, const std::string& key) {
    CheckCancel();
    ForEachAction(ReadLogFile(store, StatLogFile(store, key)), key,
                  [&](const Json& action, JsonParser&) { Apply(action); });
  }

  void ReadCheckpoint(const Location& table, const std::vector<std::string>& names) {
    const std::string folder = LogFolder(table.key);
    const auto read_parquet = [&](const std::string& key) {
      VisitRetainedActions(
          table.store, StatLogFile(*table.store, key), [&](const Json& action) { Apply(action); },
          [&](Tombstone tombstone) { AddTombstone(std::move(tombstone)); });
    };
    for (const std::string& name : names) {
      if (name.ends_with(".json")) {
        ReadFile(*table.store, JoinKey(folder, name));
      } else {
        read_parquet(JoinKey(folder, name));
      }
    }
    for (const std::string& uri : std::exchange(sidecars_, {})) {
      read_parquet(ResolvePath(JoinKey(folder, "_sidecars"), uri));
    }
  }

  void DropTombstones() {
    tombstones_.clear();
    tombstone_indexes_.clear();
  }

  // A file that came back after its removal has no tombstone.
  RetainedActions Finish(const FileList& live) && {
    for (const auto& file : live) {
      EraseTombstone(TombstoneKey(file->path, file->deletion_vector.get()));
    }
    RetainedActions retained{std::move(tombstones_)};
    std::erase_if(retained.tombstones, [](const Tombstone& each) { return each.path.empty(); });
    for (auto& [key, action] : actions_) retained.others.push_back(std::move(action));
    return retained;
  }

 private:
  void Apply(const Json& action) {
    if (const Json& json = action["remove"]; !json.null()) AddTombstone(ParseTombstone(json));
    if (const Json& json = action["txn"]; !json.null()) {
      Set(Cat("txn:", json.String("appId")), json, /*keep=*/true);
    }
    if (const Json& json = action["domainMetadata"]; !json.null()) {
      Set(Cat("domain:", json.String("domain")), json, json["removed"].text != "true");
    }
    if (const Json& json = action["sidecar"]; !json.null()) {
      sidecars_.emplace_back(json.String("path"));
    }
  }

  void AddTombstone(Tombstone tombstone) {
    std::string key = TombstoneKey(tombstone.path, tombstone.deletion_vector.get());
    if (tombstone.deleted_millis <= expiry_millis_) return EraseTombstone(key);
    const auto [entry, is_new] = tombstone_indexes_.try_emplace(std::move(key), tombstones_.size());
    (is_new ? tombstones_.emplace_back() : tombstones_[entry->second]) = std::move(tombstone);
  }

  void EraseTombstone(const std::string& key) {
    const auto found = tombstone_indexes_.find(key);
    if (found != tombstone_indexes_.end()) tombstones_[found->second] = {};
  }

  void Set(const std::string& key, const Json& json, bool keep) {
    if (keep) {
      actions_[key] = Cat("{\"", json.key, "\":", json.ToText(), '}');
    } else {
      actions_.erase(key);
    }
  }

  const int64_t expiry_millis_;
  // In the log's order, in which they compress best. One that is erased has no path.
  std::vector<Tombstone> tombstones_;
  std::unordered_map<std::string, size_t> tombstone_indexes_;
  std::map<std::string, std::string> actions_;
  std::vector<std::string> sidecars_;
};

}  // namespace

RetainedActions ReadRetainedActions(const Location& table, const LogSegment& segment,
                                    const TableState& state, int64_t now_millis) {
  const Metadata& metadata = state.definition->metadata;
  RetainedReplay replay(now_millis - TombstoneRetentionMillis(metadata));
  replay.ReadCheckpoint(table, segment.checkpoint_names);
  for (int64_t version = segment.checkpoint_version + 1; version <= segment.version; ++version) {
    replay.ReadFile(*table.store, CommitKey(table.key, version));
    // A tombstone's path and partition values may be those of erased rows.
    if (version == PurgedVersion(metadata)) replay.DropTombstones();
  }
  return std::move(replay).Finish(*state.files);
}

}  // namespace carbonlake::delta
