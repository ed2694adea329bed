#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/exec/source.h"

namespace carbonlake {

struct SnapshotSummary {
  int64_t version = -1;  // -1 for plain Parquet.
  int64_t num_rows = 0;  // Without deleted rows.
  bool num_rows_exact = true;
  int64_t size_bytes = 0;
};

// One version of a table: its schema and its files. Immutable and thread-safe. Every process that
// opens the same version finds the files in the same order.
class Snapshot : public FileSet {
 public:
  // Includes partition columns.
  virtual std::shared_ptr<const Schema> schema() const = 0;

  // Takes constant time after the first call.
  virtual SnapshotSummary Describe() const = 0;

  virtual std::string FileKey(size_t file) const = 0;

  // The file's physical rows, or -1 if only the file can tell.
  virtual int64_t FileRows(size_t file) const = 0;
};

// Opens a Delta table, or a Parquet file, folder or glob, as it is now. `version` is negative for
// the newest. Whatever is not a table is an error, and never an empty snapshot.
std::shared_ptr<const Snapshot> OpenSnapshot(std::string_view location, int64_t version);

// Sums counts that come from files, which may claim anything.
inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  return __builtin_add_overflow(a, b, &a) ? INT64_MAX : a;
}

}  // namespace carbonlake
