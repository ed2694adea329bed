// Reads Parquet files. File bytes are untrusted: damage throws kCorrupt, naming the file.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/vector.h"
#include "core/store/object_store.h"

namespace carbonlake::parquet {

struct FileMetadata;

// What one thread has read.
struct ReadCounters {
  uint64_t pages_read = 0;    // Data pages used, once for each reader, cached ones included.
  uint64_t pages_cached = 0;  // Those of them that were in memory already.
  uint64_t bytes_read = 0;    // Fetched from the store.
  StoreCounters remote;
};

// Adds to `counters`, which may be null, and returns those that the store is to add to.
inline StoreCounters* CountRead(ReadCounters* counters, uint64_t size_bytes) {
  if (counters == nullptr) return nullptr;
  counters->bytes_read += size_bytes;
  return &counters->remote;
}

// Consecutive rows of a row group.
struct RowSpan {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// Checks the parts of a file that Parquet's own CRCs leave out. Thread-safe.
class Integrity {
 public:
  enum class Part { kPageHeader, kColumnIndex, kOffsetIndex };

  virtual ~Integrity() = default;

  // Throws kCorrupt unless `bytes` are what was written. `page` counts the chunk's data pages from
  // 0, and is -1 for its dictionary page and for the indexes.
  virtual void Check(Part part, int row_group, int leaf, int page,
                     std::string_view bytes) const = 0;
};

// How a table's fields are found in a file. Never by position.
enum class Matching { kByName, kByFieldId };

struct PageBounds {
  uint32_t first_row = 0;
  Bounds bounds;
};

// What a chunk's statistics say for certain, beyond its bounds.
struct ChunkSummary {
  std::optional<uint64_t> num_nulls;
  bool exact_bounds = false;  // Both ends are known, and each equals a value in the chunk.
};

// One column of a file, seen as the type that a query wants. Thread-safe; keeps its file alive.
class FileColumn {
 public:
  virtual ~FileColumn() = default;

  virtual Bounds ChunkBounds(int row_group) const = 0;
  virtual ChunkSummary Summary(int /*row_group*/) const { return {}; }

  // From the page index, in row order; null if the chunk has none. Cached.
  virtual std::shared_ptr<const std::vector<PageBounds>> Pages(int row_group,
                                                               ReadCounters* counters) const = 0;

  // The chunk's data pages, as far as the footer tells; at least 1.
  virtual uint32_t PageCount(int row_group) const = 0;

  // False only if a bloom filter proves that no row equals `value`.
  virtual bool MayContain(int row_group, const Value& value, ReadCounters* counters) const = 0;

  // These add to `out` the parts of the file that are yet to be read, for ObjectStore::Prefetch():
  // the indexes that locate a chunk's pages, and perhaps those that bound them; and the pages that
  // hold the ascending `rows`. To list only some of a chunk's pages takes reading the former.
  virtual void ListIndexes(int row_group, bool with_bounds, std::vector<ByteRange>* out) const = 0;
  virtual void ListPages(int row_group, std::span<const RowSpan> rows, std::vector<ByteRange>* out,
                         ReadCounters* counters) const = 0;

  // Does no I/O until it is read. `sparse` says that few pages will be wanted, so that reading
  // ahead is waste. `counters` outlives the reader.
  virtual std::unique_ptr<ColumnReader> Open(int row_group, bool sparse,
                                             ReadCounters* counters) const = 0;
};

// A file's footer. Thread-safe, SetIntegrity() aside.
class FileReader {
 public:
  // Reads the footer. The caller caches the result; pages are cached here.
  static std::shared_ptr<FileReader> Open(std::shared_ptr<ObjectStore> store, ObjectInfo object,
                                          ReadCounters* counters);

  // What Open() asks of a remote store at first: enough for most files' footers and indexes.
  static ByteRange RemoteTail(uint64_t file_bytes);

  virtual ~FileReader() = default;

  virtual const ObjectInfo& object() const = 0;
  virtual const std::shared_ptr<ObjectStore>& store() const = 0;
  virtual const FileMetadata& metadata() const = 0;
  virtual size_t memory_bytes() const = 0;

  // XXH3-64 of the footer's Thrift bytes, and where those start.
  virtual uint64_t footer_hash() const = 0;
  virtual uint64_t footer_offset_bytes() const = 0;
  virtual std::optional<std::string_view> KeyValue(std::string_view key) const = 0;

  // The columns with their natural types. Throws kUnsupported if one has none. Intervals and
  // decimals of over 38 digits are strings, whose pg_type says what they spell.
  virtual Schema InferSchema() const = 0;

  virtual int num_row_groups() const = 0;
  virtual uint32_t num_rows(int row_group) const = 0;

  // Finds the table's column `path` by physical name or field ID, to be read as `type`, which for
  // a nested column may list any of a struct's fields. Null if the file lacks the column. Throws
  // kTypeMismatch if the file's type does not widen to `type`. A struct's field that has neither
  // a physical name nor an ID is not read, and is NULL.
  virtual std::unique_ptr<FileColumn> Bind(const Schema& schema, const ColumnPath& path,
                                           const Type& type, Matching matching) const = 0;

  // Call before sharing the reader.
  virtual void SetIntegrity(std::shared_ptr<const Integrity> integrity) = 0;
};

}  // namespace carbonlake::parquet
