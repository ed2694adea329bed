// Which files of a log make up a version.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/object_store.h"

namespace carbonlake::delta {

// What a listing told of a log's files. A local one tells only their names. Cheap to copy.
class ListedFiles {
 public:
  ListedFiles() = default;
  explicit ListedFiles(std::vector<ObjectInfo> in_key_order);

  bool known() const { return objects_ != nullptr; }

  // Null unless the listing told of the file.
  const ObjectInfo* Find(std::string_view key) const;

  // Asks the store only about a file that it did not tell of.
  std::optional<ObjectInfo> Stat(ObjectStore& store, const std::string& key) const;

 private:
  std::shared_ptr<const std::vector<ObjectInfo>> objects_;
};

// A checkpoint, or none, and then every commit up to `version`.
struct LogSegment {
  int64_t version = -1;
  int64_t checkpoint_version = -1;
  std::vector<std::string> checkpoint_names;
  ListedFiles listed;
};

// The commits and complete checkpoints in a log folder. Whatever else lies there is ignored,
// including _last_checkpoint, which may be stale, and compacted logs, which repeat commits.
class LogListing {
 public:
  explicit LogListing(const std::vector<FolderEntry>& entries);

  // Of the objects directly in the folder, in key order. Its segments know their sizes.
  explicit LogListing(std::vector<ObjectInfo> objects);

  bool empty() const { return commits_.empty() && checkpoints_.empty(); }

  // Whether every commit from `first` to `last` is there. True if `first` is after `last`.
  bool HasCommits(int64_t first, int64_t last) const { return FirstMissing(first, last) < 0; }

  // The segment for `version`, or for the newest if that is negative. Throws, naming the table, if
  // the log has no such version or a commit is missing.
  LogSegment Select(int64_t version, std::string_view table_key) const;

  // The same for one who has version `base` already: the segment may have no checkpoint. Nothing
  // unless the commits after `base` are all there.
  std::optional<LogSegment> SelectAfter(int64_t base, int64_t version) const;

  // The oldest version that can be read, or -1.
  int64_t OldestVersion() const;

  const std::vector<int64_t>& commits() const { return commits_; }
  const ListedFiles& listed() const { return listed_; }

  bool operator==(const LogListing& other) const {
    return commits_ == other.commits_ && checkpoints_ == other.checkpoints_;
  }

 private:
  int64_t NewestVersion() const;

  // Up to `version`, or the newest, from the last checkpoint. Commits may be missing.
  LogSegment Span(int64_t version) const;

  // Negative if none is.
  int64_t FirstMissing(int64_t first, int64_t last) const;

  std::vector<int64_t> commits_;  // Ascending.
  std::map<int64_t, std::vector<std::string>> checkpoints_;
  ListedFiles listed_;
};

// A missing folder gives an empty listing.
LogListing ListLog(ObjectStore& store, std::string_view table_key);

}  // namespace carbonlake::delta
