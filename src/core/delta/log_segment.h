// Which files of a log make up a version.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/object_store.h"

namespace carbonlake::delta {

// A checkpoint, or none, and then every commit up to `version`.
struct LogSegment {
  int64_t version = -1;
  int64_t checkpoint_version = -1;
  std::vector<std::string> checkpoint_names;
};

// The commits and complete checkpoints in a log folder. Whatever else lies there is ignored,
// including _last_checkpoint, which may be stale, and compacted logs, which repeat commits.
class LogListing {
 public:
  explicit LogListing(const std::vector<FolderEntry>& entries);

  bool empty() const { return commits_.empty() && checkpoints_.empty(); }

  // Whether every commit from `first` to `last` is there. True if `first` is after `last`.
  bool HasCommits(int64_t first, int64_t last) const { return FirstMissing(first, last) < 0; }

  // The segment for `version`, or for the newest if that is negative. Throws, naming the table, if
  // the log has no such version or a commit is missing.
  LogSegment Select(int64_t version, std::string_view table_key) const;

  // The oldest version that can be read, or -1.
  int64_t OldestVersion() const;

  const std::vector<int64_t>& commits() const { return commits_; }

  bool operator==(const LogListing& other) const = default;

 private:
  // Negative if none is.
  int64_t FirstMissing(int64_t first, int64_t last) const;

  std::vector<int64_t> commits_;  // Ascending.
  std::map<int64_t, std::vector<std::string>> checkpoints_;
};

// A missing folder gives an empty listing.
LogListing ListLog(ObjectStore& store, std::string_view table_key);

}  // namespace carbonlake::delta
