#include "core/table/delta_tables.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/log.h"
#include "core/delta/log_search.h"
#include "core/delta/paths.h"
#include "core/table/cache_slot.h"

namespace carbonlake {
namespace {

// Enough for the newest version beside a few that are pinned or in use by older transactions.
constexpr size_t kVersionsKept = 4;

// A checkpoint is worth reading when it spares a commit for each this many files of the table.
constexpr int64_t kFilesPerCommitCost = 16;
constexpr int64_t kCheapCommits = 32;

constexpr int kMaxListings = 3;

struct Version {
  std::shared_ptr<const DeltaSnapshot> snapshot;
  // For a foreign table, the last log file that the snapshot rests on. While the store has that
  // same object, the table is the same table.
  ObjectInfo anchor;
  // The log folder's version when the snapshot was last found to be the newest.
  std::optional<std::string> folder_version;

  int64_t number() const { return snapshot->state().version; }
};

// The recent versions of one table.
class History {
 public:
  explicit History(std::string key) : slot_(std::move(key)), versions_(slot_.Get()) {}

  // The newest that is not after `version`, which is negative for no limit. Lasts as we do.
  const Version* Find(int64_t version) const {
    const Version* best = nullptr;
    if (!versions_) return best;
    for (const Version& candidate : *versions_) {
      if (version >= 0 && candidate.number() > version) continue;
      if (best == nullptr || candidate.number() > best->number()) best = &candidate;
    }
    return best;
  }

  // Remembers `added`, with those of the others that keep(version) accepts.
  template <typename Keep>
  void Add(const Version& added, Keep&& keep) const {
    auto versions = std::make_shared<std::vector<Version>>(1, added);
    const delta::TableState& state = added.snapshot->state();
    size_t size_bytes = state.memory_bytes();
    for (size_t i = 0; versions_ && i < versions_->size() && versions->size() < kVersionsKept;
         ++i) {
      const Version& other = (*versions_)[i];
      if (other.number() == added.number() || !keep(other)) continue;
      // Versions mostly share their files, but the charge is the safe one. So large tables keep
      // fewer versions.
      const size_t other_bytes = other.snapshot->state().memory_bytes();
      if (size_bytes + other_bytes > MemoryLimit() / 8) continue;
      size_bytes += other_bytes;
      versions->push_back(other);
    }
    slot_.Set(std::move(versions), size_bytes);
  }

 private:
  const CacheSlot<std::vector<Version>> slot_;
  const std::shared_ptr<const std::vector<Version>> versions_;  // Most recently added first.
};

History NativeHistory(std::string_view table_uuid, const Location& table) {
  return History(Cat("native-table:", table_uuid, ':', table.key));
}

bool IsIntact(const Location& table, const Version& version) {
  const std::optional<ObjectInfo> object = table.store->Stat(version.anchor.key);
  return object && object->version == version.anchor.version;
}

// The same, by the segment's listing if that tells, which must reach back to `version`.
bool IsIntact(const Location& table, const Version& version, const delta::LogSegment& segment) {
  if (!segment.listed.known()) return IsIntact(table, version);
  const ObjectInfo* object = segment.listed.Find(version.anchor.key);
  return object != nullptr && object->version == version.anchor.version;
}

// Whether going on from `base` is possible, and cheaper than reading the segment.
bool CanExtend(const Location& table, const Version& base, const delta::LogListing& listing,
               const delta::LogSegment& segment) {
  const int64_t extra_commits = segment.checkpoint_version - base.number();
  const auto num_files = static_cast<int64_t>(base.snapshot->size());
  return extra_commits <= kCheapCommits + num_files / kFilesPerCommitCost &&
         listing.HasCommits(base.number() + 1, segment.version) && IsIntact(table, base, segment);
}

// `base` may be null.
Version ReadVersion(const Location& table, const delta::LogListing& listing,
                    const delta::LogSegment& segment, const Version* base) {
  if (base != nullptr && base->number() == segment.version) return *base;
  // Taken before reading, so that a table replaced meanwhile fails the next check.
  ObjectInfo anchor = delta::LocateLogFile(
      *table.store, segment,
      listing.HasCommits(segment.version, segment.version)
          ? delta::CommitKey(table.key, segment.version)
          : JoinKey(delta::LogFolder(table.key), segment.checkpoint_names.at(0)));
  delta::TableState state =
      delta::ReadState(table, segment, base != nullptr ? &base->snapshot->state() : nullptr);
  return {std::make_shared<const DeltaSnapshot>(table, std::move(state)), std::move(anchor)};
}

Version Load(const Location& table, const History& history, const delta::LogListing& listing,
             int64_t version) {
  const delta::LogSegment segment = listing.Select(version, table.key);
  const Version* base = history.Find(segment.version);
  if (base != nullptr && !CanExtend(table, *base, listing, segment)) base = nullptr;
  return ReadVersion(table, listing, segment, base);
}

// A listing taken while others commit or clean up can show a gap that is not there, or a file that
// no longer is. An error stands once the log has held still.
Version LoadSettled(const Location& table, const History& history, delta::LogListing listing,
                    int64_t version) {
  for (int attempt = 1;; ++attempt) {
    try {
      return Load(table, history, listing, version);
    } catch (const Error& error) {
      const bool may_pass =
          error.code() == ErrorCode::kCorrupt || error.code() == ErrorCode::kNotFound;
      if (!may_pass || attempt == kMaxListings) throw;
      delta::LogListing again = delta::ListLog(*table.store, table.key);
      if (again == listing) throw;
      listing = std::move(again);
    }
  }
}

// One listing, from the base's own files on, shows both that it is the same table and what is new.
std::optional<Version> Extend(const Location& table, const Version& base, int64_t version) {
  const auto listing = delta::ListLogSince(table, base.number(), version);
  if (!listing) return std::nullopt;
  const std::optional<delta::LogSegment> segment = listing->SelectAfter(base.number(), version);
  if (!segment || !CanExtend(table, base, *listing, *segment)) return std::nullopt;
  try {
    return ReadVersion(table, *listing, *segment, &base);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    return std::nullopt;  // The log was cleaned meanwhile.
  }
}

// The folder's version alone would do on a local disk. A network file system may report an old one,
// so the next commit is asked for too.
bool IsStillNewest(const Location& table, const Version& cached,
                   const std::optional<std::string>& folder_version) {
  return folder_version && cached.folder_version == folder_version && IsIntact(table, cached) &&
         !table.store->Stat(delta::CommitKey(table.key, cached.number() + 1));
}

}  // namespace

std::shared_ptr<const DeltaSnapshot> OpenDeltaTable(const Location& table, int64_t version) {
  const History history(Cat("delta-table:", table.key));
  const Version* cached = history.Find(version);
  if (cached != nullptr && cached->number() == version && IsIntact(table, *cached)) {
    return cached->snapshot;
  }
  const auto folder_version = table.store->FolderVersion(delta::LogFolder(table.key));
  if (version < 0 && cached != nullptr && IsStillNewest(table, *cached, folder_version)) {
    return cached->snapshot;
  }

  std::optional<Version> loaded;
  if (cached != nullptr) loaded = Extend(table, *cached, version);
  if (!loaded) {
    std::optional<delta::LogListing> listing = delta::ListLogFor(table, version);
    if (!listing) return nullptr;
    loaded = LoadSettled(table, history, std::move(*listing), version);
  }
  if (version < 0) loaded->folder_version = folder_version;
  // Remote versions are checked only when they are used, as each check is a request.
  history.Add(*loaded, [&](const Version& other) {
    return (version >= 0 || other.number() < loaded->number()) &&
           (table.store->remote() || IsIntact(table, other));
  });
  return loaded->snapshot;
}

std::shared_ptr<const DeltaSnapshot> FindNativeSnapshot(std::string_view table_uuid,
                                                        const Location& table, int64_t version) {
  const History history = NativeHistory(table_uuid, table);
  const Version* found = version >= 0 ? history.Find(version) : nullptr;
  return found != nullptr ? found->snapshot : nullptr;
}

std::shared_ptr<const DeltaSnapshot> AdvanceNativeSnapshot(
    std::string_view table_uuid, const Location& table, const DeltaSnapshot* base,
    std::span<const std::string_view> commits) {
  delta::Replay replay(table.key, base != nullptr ? &base->state() : nullptr);
  int64_t version = base != nullptr ? base->state().version : -1;
  for (const std::string_view text : commits) {
    CheckCancel();
    replay.AddCommit(delta::ParseActions(text, delta::CommitKey(table.key, ++version)));
  }
  auto snapshot = std::make_shared<const DeltaSnapshot>(table, std::move(replay).Finish(version));
  NativeHistory(table_uuid, table).Add({snapshot}, [](const Version&) { return true; });
  return snapshot;
}

}  // namespace carbonlake
