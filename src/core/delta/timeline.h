// When each version of a table was committed.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/delta/commit_info.h"
#include "core/delta/log_segment.h"
#include "core/delta/table_state.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// The commits up to one version that the log still has. A commit's time is its in-commit timestamp
// or, lacking that, its file's, raised where needed to follow the file before. Not thread-safe.
class Timeline {
 public:
  struct Entry {
    int64_t version = 0;
    int64_t millis = 0;
    CommitInfo info;
  };

  // `last_actions`, unless empty, stand in for the file of `last`.
  Timeline(Location table, const TableState& last, std::string_view last_actions);

  size_t size() const { return versions_.size(); }
  Entry Read(size_t index);

  // The newest version that was committed by `millis`. Throws kInvalidArgument if that is yet to
  // come, or is before the oldest version that can be read.
  int64_t VersionAt(int64_t millis, int64_t now_millis);

 private:
  void PrefetchAround(size_t index);
  int64_t FileMillis(size_t index);
  size_t IndexOf(int64_t version) const;

  Location table_;
  std::shared_ptr<const TableDefinition> definition_;
  std::optional<CommitInfo> last_info_;
  ListedFiles listed_;
  std::shared_ptr<void> hold_;  // Keeps what is prefetched.
  int64_t oldest_version_ = 0;
  std::vector<int64_t> versions_;     // Ascending.
  std::vector<int64_t> file_millis_;  // Of the first few of those.
};

}  // namespace carbonlake::delta
