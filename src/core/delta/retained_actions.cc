#include "core/delta/retained_actions.h"

#include <strings.h>

#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

constexpr int64_t kHourMillis = 3'600'000;
constexpr int64_t kWeekMillis = kHourMillis * 24 * 7;

// From Spark's "interval 1 week 2 days". Nothing for any other form.
std::optional<int64_t> ParseInterval(const std::string& text) {
  static constexpr std::pair<std::string_view, int64_t> kUnits[] = {
      {"week", kWeekMillis}, {"day", 24 * kHourMillis}, {"hour", kHourMillis},
      {"minute", 60'000},    {"second", 1000},          {"millisecond", 1}};
  constexpr std::string_view kStart = "interval ";
  const bool has_start = strncasecmp(text.c_str(), kStart.data(), kStart.size()) == 0;
  std::istringstream words(text.substr(has_start ? kStart.size() : 0));
  std::optional<int64_t> total;
  while (!(words >> std::ws).eof()) {
    int32_t count = 0;
    std::string unit;
    if (!(words >> count >> unit) || count < 0) return std::nullopt;
    int64_t millis = -1;
    for (const auto& [name, unit_millis] : kUnits) {
      if (strncasecmp(unit.c_str(), name.data(), name.size()) == 0) millis = count * unit_millis;
    }
    if (millis < 0 || __builtin_add_overflow(millis, total.value_or(0), &millis))
      return std::nullopt;
    total = millis;
  }
  return total;
}

// Keeping a tombstone too long harms nothing, so a duration that we cannot read is endless.
int64_t ExpiryMillis(const Metadata& metadata, int64_t now_millis) {
  const std::string* text = metadata.Property("delta.deletedFileRetentionDuration");
  const std::optional<int64_t> millis = text != nullptr ? ParseInterval(*text) : kWeekMillis;
  return millis ? now_millis - *millis : INT64_MIN;
}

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
  RetainedReplay replay(ExpiryMillis(state.definition->metadata, now_millis));
  replay.ReadCheckpoint(table, segment.checkpoint_names);
  for (int64_t version = segment.checkpoint_version + 1; version <= segment.version; ++version) {
    replay.ReadFile(*table.store, CommitKey(table.key, version));
  }
  return std::move(replay).Finish(*state.files);
}

}  // namespace carbonlake::delta
