// Writes Parquet files.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/vector.h"
#include "core/parquet/write/summary.h"
#include "core/store/object_store.h"

namespace carbonlake::parquet {

struct EncodedChunk;

// Some rows, at least one, as a flat vector for each field. They become one page of each column.
using PageRows = std::vector<Vector>;

// CRC-32s of the parts of a column chunk that Parquet leaves unprotected. An absent part's is 0.
struct ChunkChecksums {
  uint32_t column_index = 0;
  uint32_t offset_index = 0;
  uint32_t dictionary_header = 0;
  std::vector<uint32_t> data_headers;
};

// Call WriteRowGroup() any number of times, then WritePageIndexes(), then Finish(). After a failure
// the writer can only be dropped, which discards the file. One thread uses it at a time.
class FileWriter {
 public:
  // Each row group is declared to ascend on the scalar fields `sort_columns`, with NULLs last.
  FileWriter(std::shared_ptr<const WrittenSchema> schema, Codec codec,
             std::span<const int> sort_columns, std::unique_ptr<ObjectWriter> out);

  // Encodes the columns on threads.
  void WriteRowGroup(std::span<const PageRows> pages);
  void WritePageIndexes();

  // Adds bytes that Parquet readers pass over.
  void Append(std::string_view bytes);

  // The footer's Thrift bytes, to be given to Finish().
  std::string MakeFooter(std::vector<KeyValue> key_values);
  ObjectInfo Finish(std::string_view footer, bool durable);

  uint64_t size_bytes() const { return size_bytes_; }
  uint64_t num_rows() const { return metadata_.num_rows; }
  size_t num_row_groups() const { return metadata_.row_groups.size(); }
  size_t memory_bytes() const { return memory_bytes_; }
  const Summary& summary(size_t leaf) const { return summaries_[leaf]; }
  const ChunkChecksums& checksums(size_t row_group, size_t leaf) const {
    return chunks_[row_group * summaries_.size() + leaf].checksums;
  }

 private:
  struct WrittenChunk {
    std::string column_index;
    std::string offset_index;
    ChunkChecksums checksums;
  };

  ColumnChunk WriteChunk(EncodedChunk chunk, std::span<const PageRows> pages);
  void Flush();

  const std::shared_ptr<const WrittenSchema> schema_;
  const Codec codec_;
  const std::unique_ptr<ObjectWriter> out_;
  std::string unflushed_;
  uint64_t size_bytes_ = 0;
  size_t memory_bytes_ = 0;
  std::vector<SortingColumn> sorting_columns_;
  FileMetadata metadata_;
  std::vector<Summary> summaries_;    // By leaf.
  std::vector<WrittenChunk> chunks_;  // By row group, then leaf.
};

}  // namespace carbonlake::parquet
