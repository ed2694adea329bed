#include "core/index/column_group_writer.h"

#include <algorithm>
#include <cstring>

#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/index/section_bytes.h"

namespace carbonlake {
namespace {

using section::PutVarint;

// Before compression. Larger blocks compress little better, given the dictionary.
constexpr size_t kGroupBlockBytes = 4096;

constexpr size_t kSampleBlocks = 64;
constexpr size_t kMaxSampleBytes = 4 * kGroupBlockBytes;
constexpr size_t kBlocksPerTask = 256;

// Some columns of a blocklet, seen as rows. Thread-safe.
class GroupedPages {
 public:
  GroupedPages(std::span<const parquet::PageRows> pages, std::span<const int> fields) {
    for (const parquet::PageRows& page : pages) {
      std::vector<Column>& columns = pages_.emplace_back();
      for (const int field : fields) {
        columns.push_back({page[field].values, page[field].valid, page[field].kind});
      }
      first_rows_.push_back(first_rows_.back() + page[0].size);
    }
  }

  size_t num_rows() const { return first_rows_.back(); }

  // Replaces `block` with the rows from `begin` on, each after its size.
  void EncodeBlock(size_t begin, size_t max_rows, Buffer* scratch, std::string* block) const {
    block->clear();
    size_t page = std::ranges::upper_bound(first_rows_, begin) - first_rows_.begin() - 1;
    for (size_t row = begin; row < std::min(begin + max_rows, num_rows()); ++row) {
      if (row == first_rows_[page + 1]) ++page;
      const std::string_view bytes = EncodeRow(pages_[page], row - first_rows_[page], scratch);
      section::AppendVarint(bytes.size(), block);
      *block += bytes;
    }
  }

  // From the sizes of rows spread over the blocklet.
  uint32_t ChooseBlockRows() const {
    Buffer scratch;
    std::string row;
    size_t total_bytes = 0;
    const size_t num_samples = std::min(num_rows(), kSampleBlocks);
    for (size_t i = 0; i < num_samples; ++i) {
      EncodeBlock(i * num_rows() / num_samples, 1, &scratch, &row);
      total_bytes += row.size();
    }
    return std::max<size_t>(kGroupBlockBytes * num_samples / std::max<size_t>(total_bytes, 1), 1);
  }

  std::vector<std::string> SampleBlocks(uint32_t block_rows) const {
    Buffer scratch;
    std::string block;
    std::vector<std::string> samples(std::min(num_rows() / block_rows, kSampleBlocks));
    for (size_t i = 0; i < samples.size(); ++i) {
      EncodeBlock(i * num_rows() / samples.size(), block_rows, &scratch, &block);
      samples[i] = block.substr(0, kMaxSampleBytes);
    }
    return samples;
  }

 private:
  struct Column {
    const void* values;
    const uint8_t* valid;
    Kind kind;

    template <typename T>
    const T& At(size_t row) const {
      return static_cast<const T*>(values)[row];
    }
  };

  template <typename T>
  static char* PutFixed(T value, char* out) {
    std::memcpy(out, &value, sizeof(T));
    return out + sizeof(T);
  }

  static char* PutValue(const Column& column, size_t row, char* out) {
    if (column.kind == Kind::kInt64) {
      const int64_t value = column.At<int64_t>(row);
      return PutVarint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63),
                       out);
    }
    if (column.kind == Kind::kDouble) return PutFixed(column.At<double>(row), out);
    if (column.kind == Kind::kInt128) return PutFixed(column.At<Int128>(row), out);
    const std::string_view text = column.At<std::string_view>(row);
    return std::copy(text.begin(), text.end(), PutVarint(text.size(), out));
  }

  static std::string_view EncodeRow(std::span<const Column> columns, size_t row, Buffer* scratch) {
    const size_t null_bytes = (columns.size() + 7) / 8;
    size_t max_bytes = null_bytes + columns.size() * sizeof(Int128);
    for (const Column& column : columns) {
      if (column.kind == Kind::kBytes) max_bytes += column.At<std::string_view>(row).size();
    }
    char* const start = scratch->Reserve<char>(max_bytes);
    char* out = std::fill_n(start, null_bytes, 0);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].valid == nullptr || columns[i].valid[row] != 0) {
        out = PutValue(columns[i], row, out);
      } else {
        start[i / 8] = static_cast<char>(start[i / 8] | 1 << (i % 8));
      }
    }
    return {start, out};
  }

  std::vector<std::vector<Column>> pages_;
  std::vector<size_t> first_rows_ = {0};
};

}  // namespace

ColumnGroupWriter::ColumnGroupWriter(const Schema& schema, std::vector<int> fields,
                                     parquet::Codec codec)
    : fields_(std::move(fields)), codec_(codec) {
  AppendRaw(description_, static_cast<uint32_t>(codec));
  AppendRaw(description_, static_cast<uint32_t>(fields_.size()));
  for (const int field : fields_) section::AppendColumn(schema[field], &description_);
}

std::string ColumnGroupWriter::EncodeBlocklet(std::span<const parquet::PageRows> pages) {
  const GroupedPages rows(pages, fields_);
  const uint32_t block_rows = rows.ChooseBlockRows();
  AppendRaw(description_, block_rows);
  const BlockCompressor& compressor =
      compressor_ ? *compressor_ : compressor_.emplace(codec_, rows.SampleBlocks(block_rows));

  const size_t num_blocks = (rows.num_rows() + block_rows - 1) / block_rows;
  std::vector<uint64_t> offsets(num_blocks + 1);  // At first, the size of the block before.
  std::vector<std::string> parts((num_blocks + kBlocksPerTask - 1) / kBlocksPerTask);
  ParallelFor(parts.size(), MaxThreads(), [&](size_t task, int) {
    Buffer scratch;
    std::string block;
    std::string part;
    for (size_t i = task * kBlocksPerTask; i < std::min((task + 1) * kBlocksPerTask, num_blocks);
         ++i) {
      CheckCancel();
      const size_t start_bytes = part.size();
      rows.EncodeBlock(i * block_rows, block_rows, &scratch, &block);
      section::AppendVarint(block.size(), &part);
      part += compressor.Compress(block, &scratch);
      offsets[i + 1] = part.size() - start_bytes;
    }
    part.shrink_to_fit();
    parts[task] = std::move(part);
  });

  offsets[0] = offsets.size() * sizeof(uint64_t);
  for (size_t i = 1; i < offsets.size(); ++i) offsets[i] += offsets[i - 1];
  std::string contents;
  contents.reserve(offsets.back());
  contents.append(reinterpret_cast<const char*>(offsets.data()), offsets[0]);
  for (std::string& part : parts) contents += std::exchange(part, {});
  return contents;
}

}  // namespace carbonlake
