#include "core/delta/retained_actions.h"

#include <map>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/delta/retention.h"

namespace carbonlake::delta {
namespace {

std::string TombstoneKey(std::string_view path, std::string_view vector_id) {
  return Cat("remove:", CanonicalPath(path), '\0', vector_id);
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
      VisitRetainedActions(table.store, StatLogFile(*table.store, key),
                           [&](const Json& action) { Apply(action); });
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
    std::erase_if(actions_, [](const auto& entry) { return entry.first.starts_with("remove:"); });
  }

  // A file that came back after its removal has no tombstone.
  std::vector<std::string> Finish(const FileList& live) && {
    for (const auto& file : live) actions_.erase(TombstoneKey(file->path, file->VectorId()));
    std::vector<std::string> actions;
    actions.reserve(actions_.size());
    for (auto& [key, action] : actions_) actions.push_back(std::move(action));
    return actions;
  }

 private:
  void Apply(const Json& action) {
    if (const Json& json = action["remove"]; !json.null()) {
      AddTombstone(json);
    }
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

  void AddTombstone(Json json) {
    // Some writers' checkpoints spell "no vector" as a struct of empty values.
    std::erase_if(json.children, [](const Json& member) {
      return member.key == "deletionVector" && member["storageType"].text.empty();
    });
    const auto vector = ParseDeletionVector(json["deletionVector"]);
    Set(TombstoneKey(json.String("path"), vector ? vector->UniqueId() : ""), json,
        json.IntOr("deletionTimestamp", 0) > expiry_millis_);
  }

  void Set(const std::string& key, const Json& json, bool keep) {
    if (keep) {
      actions_[key] = Cat("{\"", json.key, "\":", json.ToText(), '}');
    } else {
      actions_.erase(key);
    }
  }

  const int64_t expiry_millis_;
  std::map<std::string, std::string> actions_;
  std::vector<std::string> sidecars_;
};

}  // namespace

std::vector<std::string> ReadRetainedActions(const Location& table, const LogSegment& segment,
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
