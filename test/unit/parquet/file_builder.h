// Builds Parquet files page by page, for cases that no well-behaved writer produces.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/parquet/codec.h"
#include "core/parquet/file_reader.h"
#include "core/parquet/metadata.h"

namespace carbonlake::parquet::test {

template <typename T>
std::string Plain(std::initializer_list<T> values) {
  std::string bytes;
  for (const T value : values) AppendRaw(bytes, value);
  return bytes;
}

inline std::string PlainStrings(std::initializer_list<std::string> values) {
  std::string bytes;
  for (const std::string& value : values)
    bytes += Plain<uint32_t>({uint32_t(value.size())}) + value;
  return bytes;
}

inline std::string Bytes(std::initializer_list<uint8_t> values) { return Plain(values); }

// Each value as a run of one.
inline std::string Runs(std::initializer_list<uint8_t> values) {
  std::string bytes;
  for (const uint8_t value : values) bytes += Bytes({2, value});
  return bytes;
}

inline std::string Levels(std::initializer_list<uint8_t> values) {
  return PlainStrings({Runs(values)});
}

inline std::string Codes(std::initializer_list<uint8_t> values) {
  return Bytes({8}) + Runs(values);
}

struct RawPage {
  PageHeader header;
  std::string body;
};

inline RawPage DataPage(int count, std::string body, Encoding encoding = Encoding::kPlain) {
  return {{.data_page_header = DataPageHeader{count, encoding}}, std::move(body)};
}

inline RawPage DictionaryPage(int count, std::string body) {
  return {
      {.type = PageType::kDictionaryPage, .dictionary_page_header = DictionaryPageHeader{count}},
      std::move(body)};
}

inline SchemaElement Column(std::string name, PhysicalType type,
                            Repetition repetition = Repetition::kRequired,
                            std::optional<LogicalType> logical = {}) {
  return {.type = type,
          .repetition_type = repetition,
          .name = std::move(name),
          .logical_type = logical};
}

inline SchemaElement Group(std::string name, int children, Repetition repetition,
                           std::optional<ConvertedType> converted = {}) {
  return {.repetition_type = repetition,
          .name = std::move(name),
          .num_children = children,
          .converted_type = converted};
}

// Holds one object, and can only read it.
class OneObjectStore final : public ObjectStore {
 public:
  explicit OneObjectStore(std::string bytes) : bytes_(std::move(bytes)) {}

  void ReadAt(const std::string&, uint64_t offset_bytes, std::span<char> out) override {
    ASSERT_EQ(bytes_.copy(out.data(), out.size(), offset_bytes), out.size());
  }
  std::optional<ObjectInfo> Stat(const std::string&) override { Refuse(); }
  std::vector<ObjectInfo> List(const std::string&, bool, const std::string&) override { Refuse(); }
  std::unique_ptr<ObjectWriter> Create(const std::string&) override { Refuse(); }
  bool PutIfAbsent(const std::string&, std::string_view) override { Refuse(); }
  void Delete(const std::string&) override { Refuse(); }

 private:
  [[noreturn]] static void Refuse() { throw Error(ErrorCode::kInternal, "unexpected call"); }

  std::string bytes_;
};

inline std::shared_ptr<FileReader> OpenBytes(const std::string& bytes) {
  static std::atomic<int> version;
  return FileReader::Open(std::make_shared<OneObjectStore>(bytes),
                          {"/t.parquet", bytes.size(), 0, Cat("built ", ++version)}, nullptr);
}

// A file of one top-level field and one row group. `metadata` may be edited before Finish().
class FileBuilder {
 public:
  FileBuilder(int64_t rows, const std::vector<SchemaElement>& field) {
    metadata.schema = {Group("root", 1, Repetition::kRequired)};
    metadata.schema.insert(metadata.schema.end(), field.begin(), field.end());
    metadata.row_groups = {{.num_rows = rows}};
    for (const SchemaElement& element : field) {
      if (element.type) types_.push_back(*element.type);
    }
    metadata.column_orders.assign(types_.size(), ColumnOrder::kTypeDefined);
  }

  // Adds the next leaf's pages; with `first_rows`, an offset index too.
  FileBuilder& AddChunk(const std::vector<RawPage>& pages,
                        const std::vector<int64_t>& first_rows = {}) {
    std::vector<ColumnChunk>& chunks = metadata.row_groups[0].columns;
    ColumnMetadata column{.type = types_.at(chunks.size()), .data_page_offset = size()};
    OffsetIndex index;
    for (const auto& [given_header, body] : pages) {
      PageHeader header = given_header;
      const int64_t offset = size();
      header.compressed_page_size = int32_t(body.size());
      if (header.uncompressed_page_size == 0) header.uncompressed_page_size = int32_t(body.size());
      if (checksums) header.crc = Crc32(body);
      Serialize(header, &bytes_);
      bytes_ += body;
      if (header.data_page_header) column.num_values += header.data_page_header->num_values;
      if (header.type == PageType::kDictionaryPage || first_rows.empty()) continue;
      index.page_locations.push_back(
          {offset, int32_t(size() - offset), first_rows.at(index.page_locations.size())});
    }
    column.total_compressed_size = size() - column.data_page_offset;
    chunks.push_back({.meta_data = column});
    if (!first_rows.empty())
      Append(index, chunk().offset_index_offset, chunk().offset_index_length);
    return *this;
  }

  FileBuilder& AddColumnIndex(const ColumnIndex& index) {
    Append(index, chunk().column_index_offset, chunk().column_index_length);
    return *this;
  }

  // Of the last chunk added.
  ColumnChunk& chunk() { return metadata.row_groups[0].columns.back(); }
  ColumnMetadata& column() { return chunk().meta_data.value(); }

  std::string Finish() const {
    std::string footer;
    Serialize(metadata, &footer);
    return Cat(bytes_, footer, Plain<uint32_t>({uint32_t(footer.size())}), kMagic);
  }

  std::shared_ptr<FileReader> Open() const { return OpenBytes(Finish()); }

  FileMetadata metadata;
  bool checksums = false;

 private:
  int64_t size() const { return std::ssize(bytes_); }

  void Append(const auto& index, std::optional<int64_t>& offset, std::optional<int32_t>& length) {
    const int64_t begin = size();
    Serialize(index, &bytes_);
    offset = begin;
    length = size() - begin;
  }

  std::vector<PhysicalType> types_;
  std::string bytes_{kMagic};
};

// Succeeds if `action` throws `code` with a message that has `text`.
inline testing::AssertionResult Throws(ErrorCode code, std::string_view text,
                                       const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code && error.message().find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace carbonlake::parquet::test
