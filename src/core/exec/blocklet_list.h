#pragma once

#include <deque>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

// Lists, in order, the blocklets that a scan has to look into. It skips files by the log's bounds
// without opening them, and row groups by their bounds and keys. Files are opened as they are
// needed, on threads.
class BlockletList {
 public:
  // Both outlive the list.
  BlockletList(const ScanSpec& spec, ScanCounters* counters);

  // The next blocklets, at most `limit`. None at the end.
  std::vector<BlockletRef> Next(size_t limit);

 private:
  struct FileRef {
    const FileSet* set;
    size_t number;
  };

  void ListFiles(const FileSet& set);
  void OpenFiles(size_t count);
  std::vector<BlockletRef> ListRowGroups(const FileRef& ref, ScanCounters* counters) const;
  bool MayMatch(const ScanFile& file, int row_group, parquet::ReadCounters* counters) const;

  const ScanSpec& spec_;
  ScanCounters* counters_;
  std::vector<int> filter_columns_;
  std::deque<FileRef> files_;
  std::deque<BlockletRef> ready_;
  size_t next_memory_ = 0;
};

}  // namespace carbonlake::exec
