// What the parts of the write path share: how a table's rows are to be written, and in how much
// memory.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/base/memory.h"
#include "core/parquet/write/file_schema.h"
#include "core/store/object_store.h"
#include "core/table/write/partitioning.h"
#include "core/table/write/row_layout.h"

namespace carbonlake {

// In the order of cl_sort_scope.
enum class SortScope { kGlobal, kLocal, kNone };

struct WriteOptions {
  std::shared_ptr<ObjectStore> store;
  std::string location;     // The table's folder.
  std::string file_prefix;  // Starts each data file's name.
  std::vector<int> sort_columns;
  SortScope sort_scope = SortScope::kGlobal;
  parquet::Codec codec = parquet::Codec::kZstd;
  uint32_t blocklet_rows = 122'880;
  uint64_t file_size_bytes = uint64_t{256} << 20;
  std::vector<int> index_columns;
  std::vector<std::vector<int>> column_groups;
  PartitionOptions partitions;
};

// Immutable.
struct WritePlan {
  // Throws if the schema cannot be written, or the options do not suit it.
  WritePlan(const Schema& table_schema, WriteOptions write_options);

  // Each replaces what `key` holds. Records are sorted by MakeKey(), which is their partition key
  // and then their sort columns.
  void MakePartitionKey(const char* record, KeyBuilder* key) const;
  void MakeKey(const char* record, KeyBuilder* key) const;

  // Its columns count the fields of `schema`. Its scope is kNone if and only if keys are empty.
  WriteOptions options;
  Partitioning partitioning;
  std::shared_ptr<const parquet::WrittenSchema> schema;  // Of the files: no partition columns.
  RowLayout layout;                                      // Of the records: every column.
  std::vector<int> key_fields;  // The partition columns and then the sort columns, in `layout`.

 private:
  void StartKey(const char* record, KeyBuilder* key) const;
};

// Shares of the memory limit. A load holds two row buffers, one filling and one spilling; and at
// its end one buffer, the runs' read buffers, and two blocklets, one filling and one encoding.

inline size_t RowBufferBytes() {
  return std::clamp(MemoryLimit() / 4, size_t{64} << 10, size_t{1} << 30);
}

inline size_t MergeBufferBytes() { return std::max(MemoryLimit() / 16, size_t{512} << 10); }

// The floor keeps a tiny limit from leaving files that are slow to read for ever after.
inline size_t BlockletBytes() {
  return std::clamp(MemoryLimit() / 5, size_t{4} << 20, size_t{512} << 20);
}

inline size_t FileMetadataBytes() { return std::max(MemoryLimit() / 16, size_t{8} << 20); }

inline size_t ValueIndexBytes() { return std::max(MemoryLimit() / 5, size_t{8} << 20); }

// The unit in which rows are allocated, and read back from runs.
inline size_t RowBlockBytes() {
  return std::clamp(RowBufferBytes() / 16, size_t{16} << 10, size_t{2} << 20);
}

}  // namespace carbonlake
