// What a table's log says about the files in its folder.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>

#include "core/table/delta_snapshot.h"
#include "core/table/maintain/table_folder.h"

namespace carbonlake {

class FileClaims {
 public:
  enum class Claim { kNeeded, kExpired, kNone };

  struct Limits {
    int64_t first_version = 0;  // The commits after it are read, and its tombstones.
    int64_t cutoff_millis = 0;  // A file that was removed later is needed,
    int64_t keep_version = 0;   // and so is one that a later version removed.
  };

  // Reads the log up to `newest`, and throws if any of that fails.
  FileClaims(const DeltaSnapshot& newest, const Limits& limits);

  Claim On(const FolderFile& file) const;

 private:
  void ReadCommit(int64_t version, const Limits& limits);
  void AddRemoved(const delta::Json& remove, bool needed);
  void Add(const std::string& uri, const delta::DeletionVector* vector, bool needed);
  void AddPath(const std::string& path, bool needed);

  const Location table_;
  std::unordered_set<std::string> needed_;  // Relative paths, as are the expired.
  std::unordered_set<std::string> expired_;
  // Of the needed files that the log reaches in a roundabout way, which may end in our folder.
  std::unordered_set<std::string> needed_names_;
};

}  // namespace carbonlake
