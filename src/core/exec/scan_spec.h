// What to scan, and what a scan did.
#pragma once

#include <optional>
#include <vector>

#include "core/exec/expr.h"
#include "core/exec/source.h"

namespace carbonlake::exec {

struct ScanColumn {
  int field;
  // The table's type, or a wider one. A struct's field that has neither a physical name nor an ID
  // is not wanted, and may read as NULL.
  Type type;
};

// Keeps each batch, and each row of a kept batch, with these chances.
struct Sample {
  double batch_fraction = 1;
  double row_fraction = 1;
  uint64_t seed = 0;
};

struct ScanSpec {
  Source source;
  std::vector<ScanColumn> columns;  // Expressions number their columns by this list.
  ExprPtr filter;                   // Null keeps every row.
  std::optional<Sample> sample;
  std::optional<int64_t> only_row;  // The id of a committed row.
  bool count_pages = false;
};

struct ScanCounters {
  uint64_t files_read = 0;
  uint64_t files_skipped = 0;
  uint64_t blocklets_read = 0;  // These and the pages are those of the files read.
  uint64_t blocklets_skipped = 0;
  uint64_t pages_total = 0;  // Of the scan's columns. Needs ScanSpec::count_pages.
  parquet::ReadCounters reads;

  void Add(const ScanCounters& other) {
    files_read += other.files_read;
    files_skipped += other.files_skipped;
    blocklets_read += other.blocklets_read;
    blocklets_skipped += other.blocklets_skipped;
    pages_total += other.pages_total;
    reads.pages_read += other.reads.pages_read;
    reads.pages_cached += other.reads.pages_cached;
    reads.bytes_read += other.reads.bytes_read;
  }
};

}  // namespace carbonlake::exec
