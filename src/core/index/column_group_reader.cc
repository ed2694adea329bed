#include "core/index/column_group_reader.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/cell.h"
#include "core/base/memory.h"
#include "core/index/block_codec.h"
#include "core/index/group_marks.h"
#include "core/index/section_bytes.h"
#include "core/parquet/memory_claim.h"

namespace carbonlake {
namespace {

using parquet::ReadCounters;
using section::ByteReader;
using section::Require;

// Decompressed. Immutable once shared.
struct RowBlock {
  Buffer buffer;
  std::vector<std::string_view> rows;
};

class StoredColumnGroup final : public ColumnGroup {
 public:
  // Takes the description of the `number`-th of `num_groups` groups.
  StoredColumnGroup(const IndexContainer& container, ByteReader in, uint32_t number,
                    uint32_t num_groups)
      : container_(container),
        codec_(static_cast<parquet::Codec>(in.Read<uint32_t>())),
        dictionary_(container.Framed({SectionType::kGroupDictionary, number})) {
    Require(codec_ == parquet::Codec::kUncompressed || codec_ == parquet::Codec::kSnappy ||
            codec_ == parquet::Codec::kZstd);
    for (auto count = in.Read<uint32_t>(); count > 0; --count) {
      columns_.push_back({std::string(section::TakeBytes(in)), section::TakeType(in)});
      kinds_.push_back(columns_.back().type.kind());
    }
    size_bytes_ = dictionary_ ? dictionary_->stored_bytes() : 0;
    for (uint32_t row_group = 0; row_group < container.num_row_groups(); ++row_group) {
      const uint32_t section_number = row_group * num_groups + number;
      std::optional<FramedSection> rows =
          container.Framed({SectionType::kGroupRows, section_number});
      const auto block_rows = in.Read<uint32_t>();
      if (!rows || block_rows == 0) parquet::ThrowCorrupt("a column group lacks a blocklet");
      size_bytes_ += rows->stored_bytes();
      blocklets_.push_back({std::move(*rows), section_number, block_rows});
    }
  }

  const std::vector<GroupColumn>& columns() const override { return columns_; }
  uint64_t size_bytes() const override { return size_bytes_; }
  uint32_t block_rows(int row_group) const override { return blocklets_.at(row_group).block_rows; }
  std::unique_ptr<GroupRows> Open(int row_group, ReadCounters* counters) const override;

  const IndexContainer& container() const { return container_; }
  std::span<const Kind> kinds() const { return kinds_; }

  // Cached. Throws kCorrupt or kLimitExceeded.
  std::shared_ptr<const RowBlock> LoadBlock(int row_group, uint32_t index,
                                            parquet::MemoryClaim* claim,
                                            ReadCounters* counters) const {
    const auto& [section, number, block_rows] = blocklets_.at(row_group);
    const uint64_t slot_bytes = uint64_t{index} * sizeof(uint64_t);
    const std::string key = section.CacheKey('b', slot_bytes);
    if (auto cached = cache::Find<const RowBlock>(key)) return cached;

    Buffer buffer;
    ByteReader ends(section.Read(slot_bytes, 2 * sizeof(uint64_t), &buffer, counters));
    const auto begin_bytes = ends.Read<uint64_t>();
    const auto end_bytes = ends.Read<uint64_t>();
    ByteReader stored(section.Read(begin_bytes, end_bytes - begin_bytes, &buffer, counters));
    const uint64_t size_bytes = stored.ReadVarint();
    const uint32_t num_rows =
        std::min(block_rows, container_.num_rows(row_group) - index * block_rows);
    Require(size_bytes <= parquet::MaxDecompressedBytes(codec_, stored.rest().size()) &&
            num_rows <= size_bytes);
    const size_t memory_bytes = sizeof(RowBlock) + size_bytes + num_rows * sizeof(std::string_view);
    claim->Add(memory_bytes);

    auto block = std::make_shared<RowBlock>();
    char* bytes = block->buffer.Reserve<char>(size_bytes);
    Decompressor(counters)->Decompress(stored.rest(), {bytes, size_bytes});
    ByteReader in({bytes, size_bytes});
    block->rows.reserve(num_rows);
    while (block->rows.size() < num_rows) block->rows.push_back(in.Take(in.ReadVarint()));
    Require(in.rest().empty());
    return cache::Insert<const RowBlock>(key, block, memory_bytes);
  }

  // Throws kCorrupt.
  void ListBlocks(int row_group, std::span<const uint32_t> rows, std::vector<ByteRange>* out,
                  ReadCounters* counters) const {
    const auto& [section, number, block_rows] = blocklets_.at(row_group);
    std::optional<std::string> marks;
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint32_t block = rows[i] / block_rows;
      const uint64_t slot_bytes = uint64_t{block} * sizeof(uint64_t);
      if (i > 0 && block == rows[i - 1] / block_rows) continue;
      if (cache::FindEntry(section.CacheKey('b', slot_bytes)) != nullptr) continue;
      if (!marks) {
        marks = container_.Read({SectionType::kGroupMarks, number}, counters).value_or("");
      }
      const ByteRange stretch = StretchOfBlock(*marks, block);
      out->push_back(section.StoredRange(slot_bytes, 2 * sizeof(uint64_t)));
      out->push_back(section.StoredRange(stretch.offset_bytes, stretch.size_bytes));
    }
    if (marks && dictionary_ && cache::FindEntry(dictionary_->CacheKey('d', 0)) == nullptr) {
      out->push_back(dictionary_->StoredRange(0, dictionary_->size_bytes()));
    }
  }

 private:
  struct StoredBlocklet {
    FramedSection section;
    uint32_t section_number;
    uint32_t block_rows;
  };

  std::shared_ptr<const BlockDecompressor> Decompressor(ReadCounters* counters) const {
    if (!dictionary_) return std::make_shared<BlockDecompressor>(codec_, "");
    const std::string key = dictionary_->CacheKey('d', 0);
    if (auto cached = cache::Find<const BlockDecompressor>(key)) return cached;
    Buffer buffer;
    const auto made = std::make_shared<const BlockDecompressor>(
        codec_, dictionary_->Read(0, dictionary_->size_bytes(), &buffer, counters));
    return cache::Insert(key, made, made->memory_bytes());
  }

  const IndexContainer& container_;
  const parquet::Codec codec_;
  const std::optional<FramedSection> dictionary_;
  std::vector<GroupColumn> columns_;
  std::vector<Kind> kinds_;
  std::vector<StoredBlocklet> blocklets_;
  uint64_t size_bytes_ = 0;
};

void DecodeRow(std::string_view bytes, std::span<const Kind> kinds, Cell* cells) {
  ByteReader in(bytes);
  const std::string_view nulls = in.Take((kinds.size() + 7) / 8);
  for (size_t i = 0; i < kinds.size(); ++i) {
    Cell& cell = cells[i];
    cell.is_null = ((nulls[i / 8] >> (i % 8)) & 1) != 0;
    if (cell.is_null) continue;
    if (kinds[i] == Kind::kInt64) {
      cell.int64 = in.ReadZigZag();
    } else if (kinds[i] == Kind::kBytes) {
      const std::string_view text = in.Take(in.ReadVarint());
      cell.bytes = {text.size(), text.data()};
    } else if (kinds[i] == Kind::kDouble) {
      cell.real = in.Read<double>();
    } else {
      cell.int128 = in.Read<Int128>();
    }
  }
  Require(in.rest().empty());
}

void Assign(const Cell& cell, int64_t* out) { *out = cell.int64; }
void Assign(const Cell& cell, Int128* out) { *out = cell.int128; }
void Assign(const Cell& cell, double* out) { *out = cell.real; }
void Assign(const Cell& cell, std::string_view* out) { *out = {cell.bytes.data, cell.bytes.size}; }

class DecodedRows final : public GroupRows {
 public:
  DecodedRows(const StoredColumnGroup& group, int row_group, ReadCounters* counters)
      : group_(group), row_group_(row_group), counters_(counters), account_{group.size_bytes()} {}

  std::unique_ptr<ColumnReader> Open(
      size_t column, std::function<std::unique_ptr<ColumnReader>()> fallback) override;

  void ListBlocks(std::span<const uint32_t> rows, std::vector<ByteRange>* out) const override {
    group_.container().Guarded([&] { group_.ListBlocks(row_group_, rows, out, counters_); });
  }

  // False if the copy is damaged, or expands too far. The pages then have the last word.
  bool Read(const Selection& rows, size_t column, Vector* out) {
    try {
      if (usable_ && !Holds(rows)) usable_ = group_.container().Guarded([&] { Decode(rows); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kLimitExceeded) throw;
      usable_ = false;
    }
    if (!usable_) return false;
    DispatchKind(group_.kinds()[column], [&]<typename T>(T) { Extract<T>(column, out); });
    return true;
  }

 private:
  bool Holds(const Selection& rows) const {
    if (rows.size != rows_.size()) return false;
    for (uint32_t i = 0; i < rows.size; ++i) {
      if (rows.row(i) != rows_[i]) return false;
    }
    return true;
  }

  void Decode(const Selection& rows) {
    const std::span<const Kind> kinds = group_.kinds();
    const uint32_t block_rows = group_.block_rows(row_group_);
    cells_claim_.Cover(rows.size * kinds.size() * sizeof(Cell));
    Cell* cells = cells_.Reserve<Cell>(rows.size * kinds.size());
    rows_.clear();
    for (uint32_t i = 0; i < rows.size; ++i) {
      const uint32_t row = rows.row(i);
      std::shared_ptr<const RowBlock>& block = blocks_[row / block_rows];
      if (block == nullptr)
        block = group_.LoadBlock(row_group_, row / block_rows, &blocks_claim_, counters_);
      DecodeRow(block->rows.at(row % block_rows), kinds, cells + i * kinds.size());
      rows_.push_back(row);
    }
  }

  template <typename T>
  void Extract(size_t column, Vector* out) const {
    const size_t stride = group_.kinds().size();
    const Cell* cells = cells_.data<Cell>() + column;
    T* values = out->MakeFlat<T>(rows_.size());
    bool any_null = false;
    for (size_t i = 0; i < rows_.size(); ++i) {
      values[i] = T();
      any_null |= cells[i * stride].is_null;
      if (!cells[i * stride].is_null) Assign(cells[i * stride], &values[i]);
    }
    if (!any_null) return;
    uint8_t* valid = out->MakeValid();
    for (size_t i = 0; i < rows_.size(); ++i) valid[i] = cells[i * stride].is_null ? 0 : 1;
  }

  const StoredColumnGroup& group_;
  const int row_group_;
  ReadCounters* const counters_;
  parquet::MemoryAccount account_;
  parquet::MemoryClaim blocks_claim_{&account_};
  parquet::MemoryClaim cells_claim_{&account_};
  std::unordered_map<uint32_t, std::shared_ptr<const RowBlock>> blocks_;
  std::vector<uint32_t> rows_;  // Those that were decoded last.
  Buffer cells_;                // A Cell for each column of each of them.
  bool usable_ = true;
};

class GroupColumnReader final : public ColumnReader {
 public:
  GroupColumnReader(DecodedRows* rows, size_t column,
                    std::function<std::unique_ptr<ColumnReader>()> open_fallback)
      : rows_(*rows), column_(column), open_fallback_(std::move(open_fallback)) {}

  void Read(const Selection& rows, Vector* out) override {
    if (rows_.Read(rows, column_, out)) return;
    if (fallback_ == nullptr) fallback_ = open_fallback_();
    fallback_->Read(rows, out);
  }

 private:
  DecodedRows& rows_;
  const size_t column_;
  const std::function<std::unique_ptr<ColumnReader>()> open_fallback_;
  std::unique_ptr<ColumnReader> fallback_;
};

std::unique_ptr<ColumnReader> DecodedRows::Open(
    size_t column, std::function<std::unique_ptr<ColumnReader>()> fallback) {
  return std::make_unique<GroupColumnReader>(this, column, std::move(fallback));
}

std::unique_ptr<GroupRows> StoredColumnGroup::Open(int row_group, ReadCounters* counters) const {
  return std::make_unique<DecodedRows>(*this, row_group, counters);
}

}  // namespace

std::vector<std::unique_ptr<const ColumnGroup>> OpenColumnGroups(const IndexContainer& container,
                                                                 ReadCounters* counters) {
  const std::string bytes = container.Read({SectionType::kColumnGroups, 0}, counters).value_or("");
  std::vector<ByteReader> descriptions;
  for (ByteReader in(bytes); !in.rest().empty();) descriptions.emplace_back(section::TakeBytes(in));
  std::vector<std::unique_ptr<const ColumnGroup>> groups(descriptions.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    groups[i] = std::make_unique<StoredColumnGroup>(container, descriptions[i], i, groups.size());
  }
  return groups;
}

}  // namespace carbonlake
