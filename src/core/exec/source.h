// What a query reads: sets of files, and rows in memory. All of it is immutable and thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/base/row_mask.h"
#include "core/base/vector.h"
#include "core/index/carbon_index.h"
#include "core/parquet/file_reader.h"
#include "core/store/object_store.h"

namespace carbonlake {

// A pending row's id is its arrival number with this bit set. A committed row's is its file's
// index in the snapshot, shifted left by kRowIdPositionBits, plus its position in the file.
inline constexpr int64_t kPendingRowBit = int64_t{1} << 62;
inline constexpr int kRowIdPositionBits = 36;

inline uint64_t RowIdPosition(int64_t row_id) {
  return static_cast<uint64_t>(row_id) & ((uint64_t{1} << kRowIdPositionBits) - 1);
}

// The columns on which a file is sorted, by physical name, and the range of its keys.
struct FileSortKeys {
  std::vector<std::string> names;
  std::vector<Type> types;
  KeyRange range;
};

struct FileBuckets;  // In index/bucket.h.

class FileSet {
 public:
  virtual ~FileSet() = default;

  virtual size_t size() const = 0;
  virtual parquet::Matching matching() const = 0;
  virtual std::shared_ptr<ObjectStore> store() const = 0;

  // The file as the store has it now. Throws if it is missing, or not of the size recorded, except
  // that a remote store need not be asked: reading the file throws then.
  virtual ObjectInfo Locate(size_t file) const = 0;

  // Each file's bounds for a scalar column, in the table's type, from statistics and partition
  // values, without opening a data file. Null if nothing is known. Cheap after the first call.
  virtual std::shared_ptr<const std::vector<Bounds>> FileBounds(const ColumnPath& path) const = 0;

  // What the log says of the file's sort keys, if anything.
  virtual std::optional<FileSortKeys> SortKeys(size_t /*file*/) const { return std::nullopt; }

  // The value of top-level field `field` in every row of the file, if it is a partition column.
  virtual std::optional<Value> PartitionValue(size_t file, int field) const = 0;

  // Null unless some files hold one hash bucket each. Cheap after the first call.
  virtual std::shared_ptr<const FileBuckets> Buckets() const { return nullptr; }

  // The positions to leave out, or null. The file has `num_rows` rows.
  virtual std::shared_ptr<const RowMask> Deleted(size_t file, uint64_t num_rows) const = 0;

  // Starts fetching what Deleted() will read from a remote store.
  virtual void PrefetchDeleted(size_t /*file*/, StoreCounters* /*counters*/) const {}

  // Writes the ids of `rows`, which count from position `base_row` of the file.
  virtual void RowIds(size_t file, uint64_t base_row, const Selection& rows, int64_t* out) const {
    const auto base = static_cast<int64_t>((uint64_t{file} << kRowIdPositionBits) + base_row);
    for (uint32_t i = 0; i < rows.size; ++i) out[i] = base + rows.row(i);
  }
};

// Pending rows that are in no file, read as one blocklet.
class MemoryRows {
 public:
  virtual ~MemoryRows() = default;

  virtual uint32_t num_rows() const = 0;

  // The rows to leave out, or null.
  virtual std::shared_ptr<const RowMask> Deleted() const = 0;

  // Reads top-level field `field`, in the table's type.
  virtual std::unique_ptr<ColumnReader> Open(int field) const = 0;

  virtual void RowIds(const Selection& rows, int64_t* out) const = 0;
};

// A table as one snapshot sees it.
struct Source {
  std::shared_ptr<const Schema> schema;
  std::vector<std::shared_ptr<const FileSet>> files;
  std::vector<std::shared_ptr<const MemoryRows>> memory;
};

}  // namespace carbonlake
