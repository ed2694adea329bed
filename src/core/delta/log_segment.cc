#include "core/delta/log_segment.h"

#include <algorithm>
#include <charconv>

#include "core/base/error.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

constexpr size_t kVersionDigits = 20;
constexpr size_t kPartDigits = 10;
constexpr size_t kUuidSize = 36;

// Consumes exactly `digits` digits. Negative if they are not there.
int64_t TakeNumber(std::string_view& name, size_t digits) {
  uint64_t number = 0;
  if (name.size() < digits) return -1;
  const auto result = std::from_chars(name.data(), name.data() + digits, number);
  if (result.ec != std::errc() || result.ptr != name.data() + digits || number >= INT64_MAX) {
    return -1;
  }
  name.remove_prefix(digits);
  return static_cast<int64_t>(number);
}

bool Take(std::string_view& name, std::string_view text) {
  if (!name.starts_with(text)) return false;
  name.remove_prefix(text.size());
  return true;
}

// The number of files in the checkpoint that has a file named "<version>.checkpoint.<rest>", or 0.
int64_t CheckpointParts(std::string_view rest) {
  if (rest == "parquet") return 1;
  if (rest.find('.') == kUuidSize) {
    rest.remove_prefix(kUuidSize);
    return rest == ".json" || rest == ".parquet" ? 1 : 0;
  }
  const int64_t part = TakeNumber(rest, kPartDigits);
  const int64_t parts = Take(rest, ".") ? TakeNumber(rest, kPartDigits) : 0;
  return rest == ".parquet" && part >= 1 && part <= parts ? parts : 0;
}

std::vector<FolderEntry> EntriesOf(const std::vector<ObjectInfo>& objects) {
  std::vector<FolderEntry> entries;
  entries.reserve(objects.size());
  for (const ObjectInfo& object : objects) {
    entries.push_back({object.key.substr(object.key.rfind('/') + 1)});
  }
  return entries;
}

}  // namespace

ListedFiles::ListedFiles(std::vector<ObjectInfo> in_key_order)
    : objects_(std::make_shared<const std::vector<ObjectInfo>>(std::move(in_key_order))) {}

const ObjectInfo* ListedFiles::Find(std::string_view key) const {
  if (!known()) return nullptr;
  const auto found =
      std::partition_point(objects_->begin(), objects_->end(),
                           [&](const ObjectInfo& object) { return object.key < key; });
  return found != objects_->end() && found->key == key ? &*found : nullptr;
}

std::optional<ObjectInfo> ListedFiles::Stat(ObjectStore& store, const std::string& key) const {
  const ObjectInfo* listed = Find(key);
  return listed != nullptr ? *listed : store.Stat(key);
}

LogListing::LogListing(std::vector<ObjectInfo> objects) : LogListing(EntriesOf(objects)) {
  listed_ = ListedFiles(std::move(objects));
}

LogListing::LogListing(const std::vector<FolderEntry>& entries) {
  // By version and number of parts: writers that raced may have left several sets.
  std::map<std::pair<int64_t, int64_t>, std::vector<std::string>> sets;
  for (const FolderEntry& entry : entries) {
    std::string_view rest = entry.name;
    const int64_t version = TakeNumber(rest, kVersionDigits);
    if (version < 0) continue;
    if (rest == ".json") {
      commits_.push_back(version);
    } else if (Take(rest, ".checkpoint.") && !entry.is_folder) {
      const int64_t parts = CheckpointParts(rest);
      if (parts == 0) continue;
      std::vector<std::string>& names = sets[{version, parts}];
      names.push_back(entry.name);
      if (std::ssize(names) == parts) checkpoints_.emplace(version, names);
    }
  }
  std::sort(commits_.begin(), commits_.end());
}

int64_t LogListing::FirstMissing(int64_t first, int64_t last) const {
  auto commit = std::lower_bound(commits_.begin(), commits_.end(), first);
  for (int64_t version = first; version <= last; ++version, ++commit) {
    if (commit == commits_.end() || *commit != version) return version;
  }
  return -1;
}

int64_t LogListing::OldestVersion() const {
  if (HasCommits(0, 0)) return 0;
  return checkpoints_.empty() ? -1 : checkpoints_.begin()->first;
}

int64_t LogListing::NewestVersion() const {
  return std::max(commits_.empty() ? -1 : commits_.back(),
                  checkpoints_.empty() ? -1 : checkpoints_.rbegin()->first);
}

LogSegment LogListing::Span(int64_t version) const {
  LogSegment segment{.version = version < 0 ? NewestVersion() : version, .listed = listed_};
  const auto later = checkpoints_.upper_bound(segment.version);
  if (later != checkpoints_.begin()) {
    segment.checkpoint_version = std::prev(later)->first;
    segment.checkpoint_names = std::prev(later)->second;
  }
  return segment;
}

std::optional<LogSegment> LogListing::SelectAfter(int64_t base, int64_t version) const {
  LogSegment segment = Span(version);
  if (segment.version < base || !HasCommits(base + 1, segment.version)) return std::nullopt;
  return segment;
}

LogSegment LogListing::Select(int64_t version, std::string_view table_key) const {
  if (empty()) {
    throw Error(ErrorCode::kNotFound, Cat("the log of Delta table \"", table_key, "\" is empty"),
                Cat('"', LogFolder(table_key), "\" holds no commit and no complete checkpoint."));
  }
  const int64_t newest = NewestVersion();
  if (version > newest) {
    throw Error(ErrorCode::kInvalidArgument,
                Cat("Delta table \"", table_key, "\" has no version ", version),
                Cat("The newest version is ", newest, '.'));
  }
  LogSegment segment = Span(version);
  const int64_t missing = FirstMissing(segment.checkpoint_version + 1, segment.version);
  if (missing < 0) return segment;
  if (const auto later = checkpoints_.upper_bound(segment.version); later != checkpoints_.end()) {
    throw Error(
        ErrorCode::kInvalidArgument,
        Cat("version ", version, " of Delta table \"", table_key, "\" is no longer available: the ",
            later->first == OldestVersion() ? "oldest" : "next", " version left is ", later->first),
        Cat("Commit ", missing, " is gone from the log."));
  }
  throw Error(
      ErrorCode::kCorrupt,
      Cat("the log of Delta table \"", table_key, "\" has a gap: version ", missing, " is missing"),
      Cat("There is no file \"", CommitKey(table_key, missing),
          "\" and no complete checkpoint after it."));
}

LogListing ListLog(ObjectStore& store, std::string_view table_key) {
  // A remote store tells each file's size and version for nothing.
  if (store.remote()) return LogListing(store.List(LogFolder(table_key), false, ""));
  return LogListing(store.Children(LogFolder(table_key)).value_or(std::vector<FolderEntry>()));
}

}  // namespace carbonlake::delta
