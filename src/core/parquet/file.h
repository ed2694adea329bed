// What the readers of one file share.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/parquet/converter.h"
#include "core/parquet/file_reader.h"
#include "core/parquet/memory_claim.h"
#include "core/parquet/metadata.h"
#include "core/parquet/schema.h"

namespace carbonlake::parquet {

// Immutable once shared, but for its accounts.
struct File {
  std::shared_ptr<ObjectStore> store;
  ObjectInfo object;
  bool remote = false;
  FileMetadata metadata;  // Each row group has a valid row count, and a chunk for each leaf.
  FileSchema schema;
  uint64_t footer_offset_bytes = 0;
  uint64_t footer_hash = 0;
  std::array<uint64_t, 2> identity{};  // Stands for the key, version and footer in cache keys.
  std::shared_ptr<const Integrity> integrity;
  // Of what readers hold of each row group. A thread reads one at a time, so whether a file can be
  // read does not depend on how many threads there are.
  mutable std::vector<MemoryAccount> accounts;

  // Whether the range lies between the leading magic number and the footer.
  bool Holds(int64_t offset_bytes, int64_t size_bytes) const;

  // Reads any range of the file into `buffer`.
  std::string_view Read(uint64_t offset_bytes, size_t size_bytes, Buffer* buffer,
                        ReadCounters* counters) const;

  // Starts fetching a range of a remote file, which is kept while the hold lasts.
  void Prefetch(ByteRange range, ReadCounters* counters) const;
  std::shared_ptr<void> HoldIfRemote() const { return remote ? store->Hold(object.key) : nullptr; }

  // Call while handling an Error. Rethrows it with the file's name, unless it has that already or
  // is not about the file's contents.
  [[noreturn]] void RethrowNamed(std::string detail = {}) const;
};

[[noreturn]] void ThrowTypeMismatch(const File& file, const SchemaNode& node, const Type& wanted);

// Throws kTypeMismatch unless `node` is a scalar that can be read as `wanted`.
Converter BindScalar(const File& file, const SchemaNode& node, const Type& wanted);

// A leaf, and how it is to be decoded. Immutable.
class LeafColumn {
 public:
  // Without a converter, only levels are decoded.
  LeafColumn(std::shared_ptr<const File> file, int index, std::optional<Converter> converter,
             bool keep_levels);

  const File& file() const { return *file_; }
  int index() const { return index_; }
  const Leaf& leaf() const { return file_->schema.leaves()[index_]; }
  const Converter* converter() const { return converter_ ? &*converter_ : nullptr; }
  bool keep_levels() const { return keep_levels_; }

  const ColumnChunk& chunk(int row_group) const {
    return file_->metadata.row_groups.at(row_group).columns[index_];
  }

  MemoryAccount* account(int row_group) const { return &file_->accounts.at(row_group); }

  // Throws if the chunk is encrypted or contradicts the schema.
  const ColumnMetadata& metadata(int row_group) const;

  std::string CacheKey(int row_group) const;

  // Runs `function`, adding the file, column and row group to its errors.
  template <typename Function>
  decltype(auto) Naming(int row_group, const Function& function) const {
    try {
      return function();
    } catch (const Error&) {
      RethrowNamed(row_group);
    }
  }

 private:
  [[noreturn]] void RethrowNamed(int row_group) const;

  std::shared_ptr<const File> file_;
  int index_;
  std::optional<Converter> converter_;
  bool keep_levels_;
  std::string key_prefix_;
};

}  // namespace carbonlake::parquet
