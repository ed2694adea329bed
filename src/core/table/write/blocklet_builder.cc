#include "core/table/write/blocklet_builder.h"

#include <algorithm>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

// A page of rows ends early past this size, so that huge values do not crowd one Parquet page.
constexpr size_t kMaxPageBytes = size_t{64} << 20;

constexpr size_t kTileBytes = size_t{96} << 10;

// Copies the strings from `first` on side by side, where encoding reads them in sequence.
void OwnStrings(size_t first, Vector* column) {
  constexpr size_t kShortBytes = 32;
  static_assert(kShortBytes <= Buffer::kPaddingBytes);
  const auto strings =
      std::span(column->value_buffer.data<std::string_view>(), column->size).subspan(first);
  size_t total_bytes = 0;
  for (const std::string_view text : strings) total_bytes += text.size();
  char* to = column->arena.Allocate(total_bytes);
  for (std::string_view& text : strings) {
    const size_t size = text.size();
    if (size <= kShortBytes) {
      std::memcpy(to, text.data(), kShortBytes);
    } else {
      std::memcpy(to, text.data(), size);
    }
    text = {to, size};
    to += size;
  }
}

}  // namespace

bool BlockletBuilder::Fill(RecordStream* input) {
  const size_t max_bytes = BlockletBytes();
  size_t size_bytes = 0;
  size_t num_pages = 0;
  arrivals_.clear();
  input_ended_ = false;
  while (!input_ended_ && arrivals_.size() < plan_.options.blocklet_rows &&
         size_bytes < max_bytes) {
    if (num_pages == pages_.size()) pages_.emplace_back();
    const size_t max_rows =
        std::min<size_t>(kBatchRows, plan_.options.blocklet_rows - arrivals_.size());
    const size_t page_bytes =
        FillPage(input, max_rows, std::min(max_bytes, kMaxPageBytes), &pages_[num_pages]);
    if (page_bytes == 0) break;
    ++num_pages;
    size_bytes += page_bytes;
    // Half as much again is for the codes and pages that encoding will make.
    reservation_.Resize(std::max(reservation_.size_bytes(), size_bytes / 2 * 3));
  }
  pages_.resize(num_pages);
  return num_pages > 0;
}

size_t BlockletBuilder::FillPage(RecordStream* input, size_t max_rows, size_t max_bytes,
                                 parquet::PageRows* page) {
  const RowLayout& layout = plan_.layout;
  size_t size_bytes = 0;
  size_t num_rows = 0;
  while (!input_ended_ && num_rows < max_rows && size_bytes < max_bytes) {
    CheckCancel();
    size_bytes += FillTile(input, max_rows - num_rows);
    if (tile_records_.empty()) break;
    const std::vector<int>& fields = plan_.partitioning.stored_fields();
    page->resize(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      const int field = fields[i];
      Vector& column = (*page)[i];
      if (num_rows == 0) {
        column.arena.Clear();
        layout.StartColumn(field, input_ended_ ? tile_records_.size() : max_rows, &column);
      }
      layout.AppendColumn(tile_records_, field, &column);
      if (column.kind == Kind::kBytes) OwnStrings(num_rows, &column);
    }
    num_rows += tile_records_.size();
    size_bytes += tile_records_.size() * layout.vector_overhead_bytes();
  }
  if (num_rows == 0) return 0;
  for (Vector& column : *page) RowLayout::EndColumn(&column);
  return size_bytes;
}

size_t BlockletBuilder::FillTile(RecordStream* input, size_t max_rows) {
  char* tile = tile_.Reserve<char>(kTileBytes);
  tile_records_.clear();
  size_t used_bytes = 0;
  while (tile_records_.size() < max_rows && used_bytes <= kTileBytes) {
    const char* record = input->Next();
    if (record == nullptr) {
      input_ended_ = true;
      break;
    }
    // A record that does not fit is the tile's last, so it can stay where the stream has it.
    const size_t size = RecordSize(record);
    if (used_bytes + size <= kTileBytes) {
      record = static_cast<const char*>(std::memcpy(tile + used_bytes, record, size));
    }
    tile_records_.push_back(record);
    arrivals_.push_back(RecordArrival(record));
    used_bytes += size;
  }
  return used_bytes;
}

}  // namespace carbonlake
