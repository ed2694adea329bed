// Compares the parts of a Carbon index with the Parquet data that they were made from.
#pragma once

#include <memory>

#include "core/index/carbon_index.h"

namespace carbonlake {

// Goes through every value of one column of a file, which outlives it. Not thread-safe.
class ValueCursor {
 public:
  ValueCursor(const parquet::FileReader& file, std::unique_ptr<parquet::FileColumn> column)
      : file_(file), column_(std::move(column)) {}
  ValueCursor(const ValueCursor&) = delete;
  ValueCursor& operator=(const ValueCursor&) = delete;

  // Moves to the next row, at first row 0. False past the last.
  bool Next();
  Value value() const { return batch_.Get(row_ % kBatchRows); }

 private:
  const parquet::FileReader& file_;
  std::unique_ptr<parquet::FileColumn> column_;
  parquet::ReadCounters counters_;
  std::unique_ptr<ColumnReader> reader_;
  Vector batch_;
  int row_group_ = -1;
  uint32_t row_ = 0;  // Within the row group.
  uint32_t num_rows_ = 0;
};

// Each reads all of its part. If that is damaged it warns, and the result means nothing. They throw
// if the Parquet data cannot be read.
bool SortKeysAgree(const parquet::FileReader& file, const CarbonIndex& index);
bool ValueIndexAgrees(const parquet::FileReader& file, const ValueIndex& index);
bool ColumnGroupAgrees(const parquet::FileReader& file, const ColumnGroup& group);

}  // namespace carbonlake
