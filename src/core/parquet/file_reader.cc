#include "core/parquet/file_reader.h"

#include <xxhash.h>

#include <algorithm>
#include <random>
#include <utility>

#include "core/parquet/byte_reader.h"
#include "core/parquet/file.h"
#include "core/parquet/flat_column.h"
#include "core/parquet/limits.h"
#include "core/parquet/nested_column.h"

namespace carbonlake::parquet {
namespace {

// The footer's length, then the magic number.
constexpr size_t kTrailerBytes = sizeof(uint32_t) + kMagic.size();
constexpr std::string_view kEncryptedMagic = "PARE";

// Most footers are smaller, and so take one read.
constexpr uint64_t kTailBytes = 32 << 10;

// Footers and indexes grow with their file.
constexpr uint64_t kFileBytesPerTailByte = 256;
constexpr uint64_t kMinRemoteTailBytes = 256 << 10;
constexpr uint64_t kMaxRemoteTailBytes = 1 << 20;

// Sets the footer's offset, and returns its Thrift bytes.
std::string_view ReadFooter(File& file, Buffer* buffer, ReadCounters* counters) {
  const uint64_t file_bytes = file.object.size_bytes;
  if (file_bytes < kMagic.size() + kTrailerBytes) {
    ThrowCorrupt(file_bytes == 0 ? "it is empty" : "it is too short");
  }
  if (file.remote) file.Prefetch(FileReader::RemoteTail(file_bytes), counters);
  const size_t tail_bytes = std::min(file_bytes, kTailBytes);
  std::string_view tail = file.Read(file_bytes - tail_bytes, tail_bytes, buffer, counters);
  if (tail.ends_with(kEncryptedMagic)) {
    throw Error(ErrorCode::kUnsupported, "encrypted files are not supported");
  }
  if (!tail.ends_with(kMagic)) ThrowCorrupt("it is truncated, or is not a Parquet file");
  tail.remove_suffix(kTrailerBytes);
  const size_t footer_bytes = LoadUnaligned<uint32_t>(tail.data() + tail.size());
  if (footer_bytes > file_bytes - kMagic.size() - kTrailerBytes) {
    ThrowCorrupt("the footer is longer than the file");
  }
  if (footer_bytes > kMaxFooterBytes) ThrowLimitExceeded("bytes in the footer", kMaxFooterBytes);
  file.footer_offset_bytes = file_bytes - kTrailerBytes - footer_bytes;
  if (footer_bytes <= tail.size()) return tail.substr(tail.size() - footer_bytes);
  return file.Read(file.footer_offset_bytes, footer_bytes, buffer, counters);
}

// The seed is secret, so that nobody can craft a file to pass for another.
std::array<uint64_t, 2> IdentityOf(const File& file) {
  static const uint64_t seed = [] {
    std::random_device device;
    return uint64_t{device()} << 32 | device();
  }();
  const std::string name = Cat(file.object.key, '\0', file.object.version, '\0', file.footer_hash);
  const XXH128_hash_t hash = XXH3_128bits_withSeed(name.data(), name.size(), seed);
  return {hash.low64, hash.high64};
}

void CheckRowGroups(const File& file) {
  uint64_t num_rows = 0;
  for (const RowGroup& group : file.metadata.row_groups) {
    if (group.num_rows < 0 || group.columns.size() != file.schema.leaves().size()) {
      ThrowCorrupt("a row group does not match the schema");
    }
    if (group.num_rows > kMaxRowGroupRows) {
      ThrowLimitExceeded("rows in a row group", kMaxRowGroupRows);
    }
    num_rows += group.num_rows;
  }
  // Scans plan by the rows, and count(*) reads nothing else.
  const uint64_t file_bytes = file.object.size_bytes;
  const uint64_t most_rows =
      std::min(kMaxPageValues + std::min(file_bytes, kMaxFileRows) * kMaxRowsPerByte, kMaxFileRows);
  if (num_rows > most_rows) {
    ThrowLimitExceeded(Cat("rows in a file of ", file_bytes, " bytes"), most_rows);
  }
}

class Reader final : public FileReader {
 public:
  Reader(std::shared_ptr<ObjectStore> store, ObjectInfo object, ReadCounters* counters)
      : file_(std::make_shared<File>()) {
    file_->store = std::move(store);
    file_->object = std::move(object);
    file_->remote = file_->store->remote();
    try {
      const std::shared_ptr<void> hold = file_->HoldIfRemote();
      Buffer buffer;
      const std::string_view footer = ReadFooter(*file_, &buffer, counters);
      file_->footer_hash = XXH3_64bits(footer.data(), footer.size());
      file_->identity = IdentityOf(*file_);
      memory_bytes_ = sizeof(File) + Parse(footer, &file_->metadata).allocated_bytes +
                      file_->metadata.schema.size() * (sizeof(SchemaNode) + sizeof(Leaf));
      file_->schema = FileSchema(file_->metadata.schema);
      CheckRowGroups(*file_);
      file_->accounts = std::vector<MemoryAccount>(file_->metadata.row_groups.size());
      for (MemoryAccount& account : file_->accounts)
        account.stored_bytes = file_->object.size_bytes;
    } catch (const Error&) {
      file_->RethrowNamed();
    }
  }

  const ObjectInfo& object() const override { return file_->object; }
  const std::shared_ptr<ObjectStore>& store() const override { return file_->store; }
  const FileMetadata& metadata() const override { return file_->metadata; }
  size_t memory_bytes() const override { return memory_bytes_; }
  uint64_t footer_hash() const override { return file_->footer_hash; }
  uint64_t footer_offset_bytes() const override { return file_->footer_offset_bytes; }

  std::optional<std::string_view> KeyValue(std::string_view key) const override {
    for (const auto& entry : file_->metadata.key_value_metadata) {
      if (entry.key == key && entry.value) return *entry.value;
    }
    return std::nullopt;
  }

  Schema InferSchema() const override {
    try {
      return file_->schema.NaturalStruct(file_->schema.root()).children;
    } catch (const Error&) {
      file_->RethrowNamed();
    }
  }

  int num_row_groups() const override { return static_cast<int>(metadata().row_groups.size()); }
  uint32_t num_rows(int row_group) const override {
    return metadata().row_groups.at(row_group).num_rows;
  }

  std::unique_ptr<FileColumn> Bind(const Schema& schema, const ColumnPath& path, const Type& type,
                                   Matching matching) const override {
    try {
      const SchemaNode* node = Find(schema, path, matching);
      if (node == nullptr) return nullptr;
      if (type.nested() || type.id == TypeId::kVariant) {
        return MakeNestedColumn(file_, *node, type, matching);
      }
      return MakeFlatColumn(std::make_shared<LeafColumn>(
          file_, node->leaf, BindScalar(*file_, *node, type), /*keep_levels=*/false));
    } catch (const Error&) {
      file_->RethrowNamed();
    }
  }

  void SetIntegrity(std::shared_ptr<const Integrity> integrity) override {
    file_->integrity = std::move(integrity);
  }

 private:
  // Null if the file has no values for the column.
  const SchemaNode* Find(const Schema& schema, const ColumnPath& path, Matching matching) const {
    const SchemaNode* node = &file_->schema.root();
    const Type* parent = nullptr;
    for (const int index : path) {
      if (parent != nullptr && node->shape != SchemaNode::Shape::kStruct &&
          node->shape != SchemaNode::Shape::kVariant) {
        ThrowTypeMismatch(*file_, *node, *parent);
      }
      const std::vector<Field>& fields = parent != nullptr ? parent->children : schema;
      node = FindField(*node, fields, index, matching);
      if (node == nullptr || file_->schema.IsAlwaysNull(*node)) return nullptr;
      parent = &fields[index].type;
    }
    return node;
  }

  std::shared_ptr<File> file_;
  size_t memory_bytes_ = 0;
};

}  // namespace

ByteRange FileReader::RemoteTail(uint64_t file_bytes) {
  const uint64_t size_bytes = std::min(
      file_bytes,
      std::clamp(file_bytes / kFileBytesPerTailByte, kMinRemoteTailBytes, kMaxRemoteTailBytes));
  return {file_bytes - size_bytes, size_bytes};
}

std::shared_ptr<FileReader> FileReader::Open(std::shared_ptr<ObjectStore> store, ObjectInfo object,
                                             ReadCounters* counters) {
  return std::make_shared<Reader>(std::move(store), std::move(object), counters);
}

}  // namespace carbonlake::parquet
