#include "core/parquet/write/file_writer.h"

#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/parquet/codec.h"
#include "core/parquet/limits.h"
#include "core/parquet/write/chunk_encoder.h"

namespace carbonlake::parquet {
namespace {

constexpr size_t kFlushBytes = size_t{256} << 10;

// Readers look for known faults by parsing this, so it has the customary form.
constexpr std::string_view kCreatedBy = "carbonlake version 0.1.0 (build 1)";

// Sets a chunk for each leaf of one field.
void EncodeField(const WrittenSchema& schema, size_t field, std::span<const PageRows> pages,
                 Codec codec, std::vector<EncodedChunk>* chunks) {
  const size_t first_leaf = schema.first_leaf[field];
  const size_t num_leaves = schema.first_leaf[field + 1] - first_leaf;
  std::vector<std::vector<LeafPage>> by_leaf(num_leaves);
  for (const PageRows& page : pages) {
    CheckCancel();
    std::vector<LeafPage> shredded(num_leaves);
    Shred(schema.fields[field], page[field], shredded);
    for (size_t i = 0; i < num_leaves; ++i) by_leaf[i].push_back(std::move(shredded[i]));
  }
  for (size_t i = 0; i < num_leaves; ++i) {
    (*chunks)[first_leaf + i] = EncodeChunk(schema.leaves[first_leaf + i], by_leaf[i], codec);
  }
}

}  // namespace

FileWriter::FileWriter(std::shared_ptr<const WrittenSchema> schema, Codec codec,
                       std::span<const int> sort_columns, std::unique_ptr<ObjectWriter> out)
    : schema_(std::move(schema)),
      codec_(codec),
      out_(std::move(out)),
      summaries_(schema_->leaves.size()) {
  for (const int field : sort_columns) {
    // Engines disagree on where NaN and -0 belong, so no claim is made from a float on.
    if (schema_->fields[field].type.floating()) break;
    sorting_columns_.push_back({.column_idx = schema_->first_leaf[field]});
  }
  metadata_.schema = schema_->elements;
  metadata_.created_by = kCreatedBy;
  metadata_.column_orders.assign(schema_->leaves.size(), ColumnOrder::kTypeDefined);
  Append(kMagic);
}

void FileWriter::WriteRowGroup(std::span<const PageRows> pages) {
  std::vector<EncodedChunk> chunks(schema_->leaves.size());
  ParallelFor(schema_->fields.size(), MaxThreads(),
              [&](size_t field, int) { EncodeField(*schema_, field, pages, codec_, &chunks); });

  const uint64_t start_bytes = size_bytes_;
  RowGroup group{.sorting_columns = sorting_columns_, .file_offset = start_bytes};
  for (const PageRows& page : pages) group.num_rows += page[0].size;
  for (size_t leaf = 0; leaf < chunks.size(); ++leaf) {
    CheckCancel();
    summaries_[leaf].Merge(chunks[leaf].summary);
    group.total_byte_size += chunks[leaf].metadata.total_uncompressed_size;
    group.columns.push_back(WriteChunk(std::move(chunks[leaf]), pages));
  }
  group.total_compressed_size = size_bytes_ - start_bytes;
  metadata_.num_rows += group.num_rows;
  metadata_.row_groups.push_back(std::move(group));
}

ColumnChunk FileWriter::WriteChunk(EncodedChunk chunk, std::span<const PageRows> pages) {
  WrittenChunk& written = chunks_.emplace_back();
  const auto write_page = [&](const EncodedPage& page) {
    Append(page.header);
    Append(page.body);
    return Crc32(page.header);
  };
  if (chunk.dictionary_page) {
    chunk.metadata.dictionary_page_offset = size_bytes_;
    written.checksums.dictionary_header = write_page(*chunk.dictionary_page);
  }
  chunk.metadata.data_page_offset = static_cast<int64_t>(size_bytes_);

  OffsetIndex offsets;
  int64_t first_row = 0;
  for (size_t i = 0; i < pages.size(); ++i) {
    const auto offset = static_cast<int64_t>(size_bytes_);
    written.checksums.data_headers.push_back(write_page(chunk.data_pages[i]));
    offsets.page_locations.push_back(
        {offset, static_cast<int32_t>(size_bytes_ - offset), first_row});
    first_row += pages[i][0].size;
  }
  Serialize(offsets, &written.offset_index);
  written.column_index = std::move(chunk.column_index);
  written.checksums.column_index = Crc32(written.column_index);
  written.checksums.offset_index = Crc32(written.offset_index);
  memory_bytes_ += 2 * sizeof(ColumnChunk) + sizeof(WrittenChunk) +
                   written.column_index.capacity() + written.offset_index.capacity();
  return {.meta_data = std::move(chunk.metadata)};
}

void FileWriter::WritePageIndexes() {
  auto written = chunks_.begin();
  for (RowGroup& group : metadata_.row_groups) {
    for (ColumnChunk& column : group.columns) {
      const std::string& index = (written++)->column_index;
      if (index.empty()) continue;
      column.column_index_offset = size_bytes_;
      column.column_index_length = index.size();
      Append(index);
    }
  }
  written = chunks_.begin();
  for (RowGroup& group : metadata_.row_groups) {
    for (ColumnChunk& column : group.columns) {
      const std::string& index = (written++)->offset_index;
      column.offset_index_offset = size_bytes_;
      column.offset_index_length = index.size();
      Append(index);
    }
  }
}

void FileWriter::Append(std::string_view bytes) {
  if (unflushed_.size() + bytes.size() > kFlushBytes) Flush();
  if (bytes.size() > kFlushBytes) {
    out_->Append(bytes);
  } else {
    unflushed_ += bytes;
  }
  size_bytes_ += bytes.size();
}

void FileWriter::Flush() {
  out_->Append(unflushed_);
  unflushed_.clear();
}

std::string FileWriter::MakeFooter(std::vector<KeyValue> key_values) {
  metadata_.key_value_metadata = std::move(key_values);
  std::string footer;
  Serialize(metadata_, &footer);
  if (footer.size() > kMaxFooterBytes) {
    throw Error(ErrorCode::kLimitExceeded,
                Cat("cannot write a file with more than ", kMaxFooterBytes, " bytes in the footer"),
                "", "Raise blocklet_rows, or lower file_size.");
  }
  return footer;
}

ObjectInfo FileWriter::Finish(std::string_view footer, bool durable) {
  std::string trailer;
  AppendRaw(trailer, static_cast<uint32_t>(footer.size()));
  trailer += kMagic;
  Append(footer);
  Append(trailer);
  Flush();
  return out_->Finish(durable);
}

}  // namespace carbonlake::parquet
