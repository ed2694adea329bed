#include "core/table/write/blocklet_builder.h"

#include <algorithm>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

// A page of rows ends early past this size, so that huge values do not crowd one Parquet page.
constexpr size_t kMaxPageBytes = size_t{64} << 20;

// Moves a vector's strings side by side, where encoding reads them without missing the cache.
void PackStrings(Vector* column, Buffer* storage) {
  constexpr size_t kShortBytes = 32;
  static_assert(kShortBytes <= Buffer::kPaddingBytes);
  const std::span strings(column->value_buffer.data<std::string_view>(), column->size);
  size_t total_bytes = 0;
  for (const std::string_view text : strings) total_bytes += text.size();
  // Neither keep a huge value's room, nor reallocate whenever a page is a little larger.
  if (storage->capacity_bytes() < total_bytes || storage->capacity_bytes() > 2 * total_bytes) {
    *storage = Buffer();
  }
  char* to = storage->Reserve<char>(storage->capacity_bytes() > 0 ? 0 : total_bytes / 16 * 17 + 16);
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
  column->adjacent = true;
}

}  // namespace

bool BlockletBuilder::Fill(RecordStream* input) {
  const size_t max_bytes = BlockletBytes();
  size_t size_bytes = 0;
  size_t num_pages = 0;
  arrivals_.clear();
  while (arrivals_.size() < plan_.options.blocklet_rows && size_bytes < max_bytes) {
    CheckCancel();
    const size_t max_rows =
        std::min<size_t>(kBatchRows, plan_.options.blocklet_rows - arrivals_.size());
    const size_t page_bytes = Stage(input, max_rows, std::min(max_bytes, kMaxPageBytes));
    if (page_bytes == 0) break;
    size_bytes += page_bytes + staged_offsets_.size() * plan_.layout.vector_overhead_bytes();
    // Half as much again is for the codes and pages that encoding will make.
    reservation_.Resize(
        std::max(reservation_.size_bytes(), size_bytes / 2 * 3 + staging_.capacity_bytes()));
    Transpose(num_pages++);
  }
  pages_.resize(num_pages);
  strings_.resize(num_pages);
  if (staging_.capacity_bytes() > max_bytes) staging_ = Buffer();
  return num_pages > 0;
}

size_t BlockletBuilder::Stage(RecordStream* input, size_t max_rows, size_t max_bytes) {
  staged_offsets_.clear();
  size_t used_bytes = 0;
  while (staged_offsets_.size() < max_rows && used_bytes < max_bytes) {
    const char* record = input->Next();
    if (record == nullptr) break;
    const size_t size = RecordSize(record);
    if (used_bytes + size > staging_.capacity_bytes()) {
      Buffer larger;
      larger.Reserve<char>(used_bytes * 2 + size);
      std::copy_n(staging_.data<char>(), used_bytes, larger.data<char>());
      staging_ = std::move(larger);
    }
    std::memcpy(staging_.data<char>() + used_bytes, record, size);
    staged_offsets_.push_back(used_bytes);
    arrivals_.push_back(RecordArrival(record));
    used_bytes += size;
  }
  return used_bytes;
}

void BlockletBuilder::Transpose(size_t page) {
  const size_t num_fields = plan_.layout.num_fields();
  if (page == pages_.size()) {
    pages_.emplace_back(num_fields);
    strings_.emplace_back(num_fields);
  }
  std::vector<const char*> records(staged_offsets_.size());
  for (size_t i = 0; i < records.size(); ++i) {
    records[i] = staging_.data<char>() + staged_offsets_[i];
  }
  for (size_t field = 0; field < num_fields; ++field) {
    Vector& column = pages_[page][field];
    plan_.layout.ReadColumn(records, static_cast<int>(field), &column);
    if (column.kind == Kind::kBytes) PackStrings(&column, &strings_[page][field]);
  }
}

}  // namespace carbonlake
