#include "core/delta/log.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

// Commits are parsed side by side, this many at a time, which bounds the memory that files since
// removed can take.
constexpr int64_t kCommitsPerRound = 256;

constexpr uint64_t kMaxJsonFileBytes = uint64_t{1} << 31;

Actions ReadJsonActions(ObjectStore& store, const std::string& key) {
  const ObjectInfo object = StatLogFile(store, key);
  if (object.size_bytes > kMaxJsonFileBytes) {
    throw Error(ErrorCode::kLimitExceeded, Cat("Delta log file \"", key, "\" is larger than 2 GB"));
  }
  return ParseActions(ReadObject(store, object), key);
}

void ReplayCheckpoint(const Location& table, const std::vector<std::string>& names,
                      Replay* replay) {
  const std::string folder = LogFolder(table.key);
  std::vector<Actions> pieces;
  std::vector<ObjectInfo> objects;
  if (names[0].ends_with(".json")) {
    pieces.push_back(ReadJsonActions(*table.store, JoinKey(folder, names[0])));
  } else {
    for (const std::string& name : names) {
      objects.push_back(StatLogFile(*table.store, JoinKey(folder, name)));
    }
    pieces = ReadParquetCheckpoint(table.store, objects);
  }
  // The name does not tell whether there are sidecars: a V2 checkpoint may carry a classic one.
  objects.clear();
  for (Actions& piece : pieces) {
    for (const std::string& uri : piece.sidecars) {
      objects.push_back(StatLogFile(*table.store, ResolvePath(JoinKey(folder, "_sidecars"), uri)));
    }
    replay->AddCheckpoint(std::move(piece));
  }
  for (Actions& piece : ReadParquetCheckpoint(table.store, objects)) {
    replay->AddCheckpoint({.adds = std::move(piece.adds)});
  }
}

void ReplayCommits(const Location& table, int64_t first, int64_t last, Replay* replay) {
  while (first <= last) {
    std::vector<Actions> commits(std::min(kCommitsPerRound, last - first + 1));
    ParallelFor(commits.size(), MaxThreads(), [&](size_t i, int) {
      commits[i] = ReadJsonActions(*table.store, CommitKey(table.key, first + i));
    });
    for (Actions& commit : commits) replay->AddCommit(std::move(commit));
    first += std::ssize(commits);
  }
}

}  // namespace

TableState ReadState(const Location& table, const LogSegment& segment, const TableState* base) {
  Replay replay(table.key, base);
  if (base == nullptr && segment.checkpoint_version >= 0) {
    ReplayCheckpoint(table, segment.checkpoint_names, &replay);
  }
  const int64_t replayed = base != nullptr ? base->version : segment.checkpoint_version;
  ReplayCommits(table, replayed + 1, segment.version, &replay);
  return std::move(replay).Finish(segment.version);
}

void PublishCommit(const Location& table, int64_t version, std::string_view actions) {
  const std::string key = CommitKey(table.key, version);
  // Looking first spares the syncs when the call only confirms a commit. If its writer died before
  // syncing the folder, the next commit does so, and until then it can be published again.
  if (!table.store->Stat(key) && table.store->PutIfAbsent(key, actions)) return;
  const ObjectInfo object = StatLogFile(*table.store, key);
  if (object.size_bytes == actions.size() && ReadObject(*table.store, object) == actions) return;
  throw Error(
      ErrorCode::kConflict,
      Cat("version ", version, " of Delta table \"", table.key, "\" was written by someone else"),
      Cat("File \"", key, "\" holds a different commit."));
}

ObjectInfo StatLogFile(ObjectStore& store, const std::string& key) {
  std::optional<ObjectInfo> object = store.Stat(key);
  if (!object) throw Error(ErrorCode::kNotFound, Cat("Delta log file \"", key, "\" is missing"));
  return std::move(*object);
}

}  // namespace carbonlake::delta
