#include "core/delta/log.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint.h"
#include "core/delta/commit_info.h"
#include "core/delta/features.h"
#include "core/delta/paths.h"
#include "core/store/overlap.h"

namespace carbonlake::delta {
namespace {

// Commits are parsed side by side, this many at a time, which bounds the memory that files since
// removed can take.
constexpr int64_t kCommitsPerRound = 256;

constexpr uint64_t kMaxJsonFileBytes = uint64_t{1} << 31;

// Of a remote log, at most this share of the memory limit is asked for at once.
constexpr uint64_t kLimitPerLogByte = 8;

Actions ReadJsonActions(ObjectStore& store, const LogSegment& segment, const std::string& key) {
  return ParseActions(ReadLogFile(store, LocateLogFile(store, segment, key)), key);
}

void PrefetchCommits(const Location& table, const LogSegment& segment, int64_t first) {
  if (!segment.listed.known()) return;
  uint64_t asked_bytes = 0;
  const int64_t last = std::min(segment.version, first + kCommitsPerRound - 1);
  for (; first <= last && asked_bytes < MemoryLimit() / kLimitPerLogByte; ++first) {
    const ObjectInfo* commit = segment.listed.Find(CommitKey(table.key, first));
    if (commit == nullptr) continue;
    const ByteRange all{0, commit->size_bytes};
    table.store->Prefetch(*commit, {&all, 1}, nullptr);
    asked_bytes += commit->size_bytes;
  }
}

void ReplayCheckpoint(const Location& table, const LogSegment& segment, Replay* replay) {
  const std::vector<std::string>& names = segment.checkpoint_names;
  const std::string folder = LogFolder(table.key);
  std::vector<Actions> pieces;
  std::vector<ObjectInfo> objects;
  if (names[0].ends_with(".json")) {
    pieces.push_back(ReadJsonActions(*table.store, segment, JoinKey(folder, names[0])));
  } else {
    for (const std::string& name : names) {
      objects.push_back(LocateLogFile(*table.store, segment, JoinKey(folder, name)));
    }
    pieces = ReadParquetCheckpoint(table.store, objects);
  }
  // The name does not tell whether there are sidecars: a V2 checkpoint may carry a classic one.
  objects.clear();
  for (Actions& piece : pieces) {
    for (const std::string& uri : piece.sidecars) {
      objects.push_back({ResolvePath(JoinKey(folder, "_sidecars"), uri)});
    }
    replay->AddCheckpoint(std::move(piece));
  }
  // A file that is named again would be read, and held, again.
  std::ranges::sort(objects, {}, &ObjectInfo::key);
  const auto same_key = [](const ObjectInfo& a, const ObjectInfo& b) { return a.key == b.key; };
  objects.erase(std::unique(objects.begin(), objects.end(), same_key), objects.end());
  OverlapFor(objects.size(),
             [&](size_t i) { objects[i] = StatLogFile(*table.store, objects[i].key); });
  for (Actions& piece : ReadParquetCheckpoint(table.store, objects)) {
    replay->AddCheckpoint({.adds = std::move(piece.adds)});
  }
}

void ReplayCommits(const Location& table, const LogSegment& segment, int64_t first,
                   Replay* replay) {
  while (first <= segment.version) {
    PrefetchCommits(table, segment, first);
    std::vector<Actions> commits(std::min(kCommitsPerRound, segment.version - first + 1));
    ParallelFor(commits.size(), MaxThreads(), [&](size_t i, int) {
      commits[i] = ReadJsonActions(*table.store, segment, CommitKey(table.key, first + i));
    });
    for (Actions& commit : commits) replay->AddCommit(std::move(commit));
    first += std::ssize(commits);
  }
}

}  // namespace

TableState ReadState(const Location& table, const LogSegment& segment, const TableState* base) {
  const std::shared_ptr<void> hold = table.store->remote() ? table.store->Hold(table.key) : nullptr;
  Replay replay(table.key, base);
  const int64_t replayed = base != nullptr ? base->version : segment.checkpoint_version;
  if (base == nullptr && segment.checkpoint_version >= 0) {
    PrefetchCommits(table, segment, std::min(replayed + 1, segment.version));
    ReplayCheckpoint(table, segment, &replay);
  }
  ReplayCommits(table, segment, replayed + 1, &replay);
  TableState state = std::move(replay).Finish(segment.version);
  // A checkpoint does not say when its version was committed, and the next commit must be later.
  const TableDefinition& definition = *state.definition;
  if (base == nullptr && replayed == segment.version &&
      HasCommitTimestamps(definition.protocol, definition.metadata)) {
    const std::string key = CommitKey(table.key, segment.version);
    if (const auto commit = segment.listed.Stat(*table.store, key)) {
      state.in_commit_timestamp_millis =
          ReadCommitInfo(*table.store, *commit).in_commit_timestamp_millis.value_or(0);
    }
  }
  return state;
}

void PublishCommit(const Location& table, int64_t version, std::string_view actions) {
  const std::string key = CommitKey(table.key, version);
  // Looking first spares the syncs when the call only confirms a commit. If its writer died before
  // syncing the folder, the next commit does so, and until then it can be published again.
  if (!table.store->Stat(key) && table.store->PutIfAbsent(key, actions)) return;
  if (HoldsCommit(*table.store, StatLogFile(*table.store, key), actions)) return;
  throw Error(
      ErrorCode::kConflict,
      Cat("version ", version, " of Delta table \"", table.key, "\" was written by someone else"),
      Cat("File \"", key, "\" holds a different commit."));
}

bool HoldsCommit(ObjectStore& store, const ObjectInfo& object, std::string_view actions) {
  return object.size_bytes == actions.size() && ReadObject(store, object) == actions;
}

std::string ReadLogFile(ObjectStore& store, const ObjectInfo& object) {
  if (object.size_bytes > kMaxJsonFileBytes) {
    throw Error(ErrorCode::kLimitExceeded,
                Cat("Delta log file \"", object.key, "\" is larger than 2 GB"));
  }
  return ReadObject(store, object);
}

ObjectInfo LocateLogFile(ObjectStore& store, const LogSegment& segment, const std::string& key) {
  const ObjectInfo* listed = segment.listed.Find(key);
  return listed != nullptr ? *listed : StatLogFile(store, key);
}

ObjectInfo StatLogFile(ObjectStore& store, const std::string& key) {
  std::optional<ObjectInfo> object = store.Stat(key);
  if (!object) throw Error(ErrorCode::kNotFound, Cat("Delta log file \"", key, "\" is missing"));
  return std::move(*object);
}

}  // namespace carbonlake::delta
