#pragma once

#include <memory>
#include <vector>

#include "core/exec/scan_spec.h"
#include "core/index/carbon_index.h"

namespace carbonlake::exec {

// A data file, with a scan's columns found in it. Immutable.
struct ScanFile {
  // `spec` outlives the result.
  static std::shared_ptr<const ScanFile> Open(const ScanSpec& spec, const FileSet& set,
                                              size_t number, parquet::ReadCounters* counters);

  struct Column {
    std::unique_ptr<parquet::FileColumn> stored;
    Value constant;  // If not stored: a partition value, or NULL for a column that the file lacks.
  };

  Bounds ChunkBounds(int column, int row_group) const;

  const FileSet* set = nullptr;
  size_t number = 0;  // Within the set.
  std::shared_ptr<const parquet::FileReader> reader;
  std::shared_ptr<const CarbonIndex> index;  // May be null.
  std::shared_ptr<const RowMask> deleted;    // May be null.
  std::vector<Column> columns;

  // The scan's column for each part of the sort key, or -1. Empty unless the filter reads a part
  // after the first, as only then do keys tell more than minima and maxima.
  std::vector<int> key_columns;
};

}  // namespace carbonlake::exec
