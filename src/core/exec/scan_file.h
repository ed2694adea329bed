#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/lazy.h"
#include "core/exec/scan_spec.h"
#include "core/index/carbon_index.h"

namespace carbonlake::exec {

// A data file, in which a scan's columns are found as they are needed. Thread-safe.
class ScanFile {
 public:
  // `spec` outlives the result.
  static std::shared_ptr<const ScanFile> Open(const ScanSpec& spec, const FileSet& set,
                                              size_t number, parquet::ReadCounters* counters);

  // Starts fetching what Open() will read of a remote file. The caller holds the store's objects.
  static void PrefetchFooter(const FileSet& set, size_t number, parquet::ReadCounters* counters);

  explicit ScanFile(const ScanSpec& spec) : spec_(spec), columns_(spec.columns.size()) {}

  struct Column {
    std::unique_ptr<parquet::FileColumn> stored;
    Value constant;  // If not stored: a partition value, or NULL for a column that the file lacks.
  };

  // Throws if the file's column cannot be read as the scan's.
  const Column& column(int column) const;
  Bounds ChunkBounds(int column, int row_group) const;

  // A place in CarbonIndex::column_groups().
  struct GroupPlace {
    size_t group;
    size_t column;
  };

  // Where a row-major copy has the column, in the type that the scan wants.
  std::optional<GroupPlace> FindInGroup(int column) const;

  void Prefetch(std::span<const ByteRange> ranges, parquet::ReadCounters* counters) const {
    reader->store()->Prefetch(reader->object(), ranges, &counters->remote);
  }

  const FileSet* set = nullptr;
  bool remote = false;
  size_t number = 0;  // Within the set.
  std::shared_ptr<const parquet::FileReader> reader;
  std::shared_ptr<const CarbonIndex> index;  // Null if there is none, or indexes are off.
  std::shared_ptr<const RowMask> deleted;    // May be null.

 private:
  Column Bind(const ScanColumn& column) const;

  const ScanSpec& spec_;
  mutable std::vector<Lazy<Column>> columns_;
  std::shared_ptr<void> hold_;
};

}  // namespace carbonlake::exec
