// Narrows a scan to the files that the log's bounds and sort keys leave open. Opens none.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/conditions.h"

namespace carbonlake::exec {

struct FileRef {
  const FileSet* set;
  size_t number;   // Within the set.
  size_t ordinal;  // Among the files of all sets.
  bool all_pass;   // Every row passes the filter.
};

// The bounds that the log gives one of a scan's columns, in the scan's type. Not thread-safe.
class LogBounds {
 public:
  LogBounds(const ScanSpec& spec, const FileSet& set, int column);

  const FileSet& set() const { return *set_; }

  // Lasts until the next call.
  const Bounds& Of(size_t file);

 private:
  const FileSet* set_;
  const Type* stored_type_;
  const Type* wanted_type_;
  bool widens_;
  std::shared_ptr<const std::vector<Bounds>> files_;
  Bounds latest_;
};

// In the table's order. Adds the number of the others to `skipped`.
std::vector<FileRef> PruneFiles(const ScanSpec& spec, const ScanConditions& conditions,
                                uint64_t* skipped);

}  // namespace carbonlake::exec
