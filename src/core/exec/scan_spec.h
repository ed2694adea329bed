// What to scan, and what a scan did.
#pragma once

#include <functional>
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

struct SortKey {
  int output;
  bool descending;
  bool nulls_first;
};

// Lets a scan leave out any row that `limit` others precede. The keys' outputs are its columns.
struct TopRows {
  std::vector<SortKey> order;
  uint64_t limit = 0;
};

// Whether scans use sort keys, value indexes and column groups. Bounds prune either way.
void SetIndexesEnabled(bool enabled);
bool IndexesEnabled();

// A conjunct that an index answers exactly is not computed, so counting its rows reads no page.
struct ScanSpec {
  // Whether the scan's `column` is a file's column of this physical name, read in this type.
  bool Reads(int column, std::string_view physical_name, const Type& type) const {
    return (*source.schema)[columns[column].field].physical_name == physical_name &&
           columns[column].type == type;
  }

  Source source;
  std::vector<ScanColumn> columns;  // Expressions number their columns by this list.
  ExprPtr filter;                   // Null keeps every row.
  // Rows that fail one of these may be left out, or not: they prune and use indexes, but are never
  // computed row by row. For a join's keys, as MakeIn() of any length or MakeRange() of a column.
  std::vector<ExprPtr> prune_by;
  std::optional<Sample> sample;
  bool count_pages = false;
  // If set, is asked about each file that the log leaves open, on any thread, before the file is
  // opened. One that it declines counts as neither read nor skipped.
  std::function<bool(const FileSet& set, size_t number)> wants_file;

  // The rest is for row queries only.
  std::optional<TopRows> top;
  std::vector<int> will_read;  // Columns that the caller reads for every row.
  uint64_t* shared = nullptr;  // Divides the blocklets among processes. Starts at 0.
};

struct ScanCounters {
  uint64_t files_read = 0;
  uint64_t files_skipped = 0;
  uint64_t blocklets_read = 0;  // These and the pages are those of the files read.
  uint64_t blocklets_skipped = 0;
  uint64_t pages_total = 0;  // Of the scan's columns. Needs ScanSpec::count_pages.
  uint64_t index_lookups = 0;
  uint64_t index_rows = 0;  // Those that the lookups chose.
  uint64_t column_group_rows = 0;
  uint64_t files_summarized = 0;  // Answered by their statistics.
  uint64_t files_preaggregated = 0;
  uint64_t spilled_bytes = 0;
  parquet::ReadCounters reads;

  void Add(const ScanCounters& other) {
    files_read += other.files_read;
    files_skipped += other.files_skipped;
    blocklets_read += other.blocklets_read;
    blocklets_skipped += other.blocklets_skipped;
    pages_total += other.pages_total;
    index_lookups += other.index_lookups;
    index_rows += other.index_rows;
    column_group_rows += other.column_group_rows;
    files_summarized += other.files_summarized;
    files_preaggregated += other.files_preaggregated;
    spilled_bytes += other.spilled_bytes;
    AddReads(other.reads);
  }

  void AddReads(const parquet::ReadCounters& other) {
    reads.pages_read += other.pages_read;
    reads.pages_cached += other.pages_cached;
    reads.bytes_read += other.bytes_read;
    reads.remote.requests += other.remote.requests;
    reads.remote.bytes += other.remote.bytes;
    reads.remote.cache_hits += other.remote.cache_hits;
  }
};

}  // namespace carbonlake::exec
