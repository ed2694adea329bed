#include "core/parquet/page_fetcher.h"

#include <algorithm>
#include <array>

#include "core/base/memory.h"
#include "core/base/per_thread.h"
#include "core/base/threads.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/codec.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

// Enough to make a read's fixed cost small, and little enough to stay in the CPU's cache.
constexpr int64_t kReadAheadBytes = int64_t{128} << 10;

// A scan fetches a chunk of up to this size whole to find its pages, and then decodes from that.
constexpr int64_t kWholeChunkBytes = int64_t{16} << 20;

// How far a remote store is kept ahead in a chunk: this share of the memory limit, within bounds.
constexpr size_t kLimitPerAskedByte = 128;
constexpr int64_t kMaxAskedBytes = int64_t{16} << 20;

// Holds all but unusual page headers.
constexpr int64_t kHeaderProbeBytes = 1024;

// Each thread keeps a few buffers, as touching fresh memory costs more than reading into it.
struct SpareBuffers {
  static constexpr size_t kMaxBytes = size_t{1} << 20;

  std::array<Buffer, 8> buffers;
  size_t count = 0;
};

bool IsDataPage(const PageHeader& header) {
  return header.type == PageType::kDataPage || header.type == PageType::kDataPageV2;
}

}  // namespace

PageFetcher::Extent PageFetcher::ChunkExtent() const {
  const ColumnMetadata& metadata = column_.metadata(row_group_);
  // Writers have set the dictionary's offset to zero, left it out, and put it in the wrong field.
  int64_t begin = metadata.data_page_offset;
  const int64_t dictionary = metadata.dictionary_page_offset.value_or(0);
  if (dictionary > 0 && (dictionary < begin || begin == 0)) begin = dictionary;
  if (!column_.file().Holds(begin, metadata.total_compressed_size)) {
    ThrowCorrupt("a column chunk lies outside the file");
  }
  return {begin, begin + metadata.total_compressed_size};
}

ByteRange PageFetcher::ChunkRange() const {
  const Extent extent = ChunkExtent();
  return {static_cast<uint64_t>(extent.begin_bytes),
          static_cast<uint64_t>(extent.end_bytes - extent.begin_bytes)};
}

void PageFetcher::AskAhead(int64_t offset_bytes) {
  const int64_t lead_bytes = std::clamp(static_cast<int64_t>(MemoryLimit() / kLimitPerAskedByte),
                                        2 * kReadAheadBytes, kMaxAskedBytes);
  if (offset_bytes + lead_bytes / 2 < asked_end_bytes_) return;
  const int64_t begin_bytes = std::max(offset_bytes, asked_end_bytes_);
  asked_end_bytes_ = std::min(offset_bytes + lead_bytes, ChunkExtent().end_bytes);
  if (begin_bytes >= asked_end_bytes_) return;
  if (hold_ == nullptr) hold_ = column_.file().HoldIfRemote();
  column_.file().Prefetch(
      {static_cast<uint64_t>(begin_bytes), static_cast<uint64_t>(asked_end_bytes_ - begin_bytes)},
      counters_);
}

std::string_view PageFetcher::Window(int64_t offset_bytes, int64_t size_bytes,
                                     int64_t ahead_bytes) {
  const File& file = column_.file();
  if (!file.Holds(offset_bytes, size_bytes)) ThrowCorrupt("a page lies outside the file");
  if (offset_bytes < window_offset_bytes_ ||
      offset_bytes + size_bytes > window_offset_bytes_ + std::ssize(window_)) {
    // Old writers understated the chunk's size, so that bounds only what is not asked for.
    ahead_bytes = std::min(ahead_bytes, ChunkExtent().end_bytes - offset_bytes);
    window_ = {};
    auto& spare = PerThread<SpareBuffers>();
    if (buffer_.capacity_bytes() == 0 && spare.count > 0) {
      buffer_ = std::move(spare.buffers[--spare.count]);
    }
    const size_t read_bytes = std::max(size_bytes, ahead_bytes);
    claim_.Cover(read_bytes);
    window_ = file.Read(offset_bytes, read_bytes, &buffer_, counters_);
    window_offset_bytes_ = offset_bytes;
  }
  return window_.substr(offset_bytes - window_offset_bytes_);
}

std::string_view PageFetcher::ReadHeader(int64_t offset_bytes, int64_t ahead_bytes,
                                         PageHeader* header) {
  std::string_view bytes = Window(offset_bytes, 1, ahead_bytes);
  const int64_t left_bytes = int64_t(column_.file().footer_offset_bytes) - offset_bytes;
  while (true) {
    try {
      *header = {};
      const size_t size_bytes = Parse(bytes, header).consumed_bytes;
      if (header->compressed_page_size < 0) ThrowCorrupt("a page has an invalid size");
      return bytes.substr(0, size_bytes);
    } catch (const Truncated&) {
      if (std::ssize(bytes) >= left_bytes) throw;
      if (bytes.size() >= kMaxPageHeaderBytes) {
        ThrowLimitExceeded("bytes in a page header", kMaxPageHeaderBytes);
      }
      const int64_t more_bytes =
          std::clamp<int64_t>(std::ssize(bytes) * 4, kHeaderProbeBytes, kMaxPageHeaderBytes);
      bytes = Window(offset_bytes, std::min(more_bytes, left_bytes), ahead_bytes);
    }
  }
}

void PageFetcher::CheckHeader(int ordinal, std::string_view bytes) const {
  if (const auto& integrity = column_.file().integrity) {
    integrity->Check(Integrity::Part::kPageHeader, row_group_, column_.index(), ordinal, bytes);
  }
}

StoredPage PageFetcher::Fetch(const PagePlace& place) {
  const int64_t ahead_bytes = sparse_ ? 0 : kReadAheadBytes;
  if (!sparse_ && column_.file().remote) AskAhead(place.offset_bytes);
  Window(place.offset_bytes, place.size_bytes, ahead_bytes);
  StoredPage page;
  const std::string_view header = ReadHeader(place.offset_bytes, ahead_bytes, &page.header);
  CheckHeader(place.ordinal, header);
  const int64_t body_bytes = page.header.compressed_page_size;
  page.body = Window(place.offset_bytes + std::ssize(header), body_bytes, ahead_bytes)
                  .substr(0, body_bytes);
  if (page.header.crc && static_cast<uint32_t>(*page.header.crc) != Crc32(page.body)) {
    ThrowCorrupt("a page does not match its checksum");
  }
  return page;
}

void PageFetcher::Done(const PagePlace& place) {
  if (place.offset_bytes + place.size_bytes >= window_offset_bytes_ + std::ssize(window_)) {
    Release();
  }
}

void PageFetcher::Release() noexcept {
  window_ = {};
  claim_.Clear();
  Buffer released = std::move(buffer_);
  const size_t size_bytes = released.capacity_bytes();
  auto* spare = FindPerThread<SpareBuffers>();
  if (spare != nullptr && size_bytes > 0 && size_bytes <= SpareBuffers::kMaxBytes &&
      spare->count < spare->buffers.size()) {
    spare->buffers[spare->count++] = std::move(released);
  }
}

ByteRange PageFetcher::IndexRange(Integrity::Part part) const {
  const ColumnChunk& chunk = column_.chunk(row_group_);
  const bool of_offsets = part == Integrity::Part::kOffsetIndex;
  const int64_t offset_bytes =
      (of_offsets ? chunk.offset_index_offset : chunk.column_index_offset).value_or(0);
  const int64_t size_bytes =
      (of_offsets ? chunk.offset_index_length : chunk.column_index_length).value_or(0);
  if (!column_.file().Holds(offset_bytes, size_bytes)) return {};
  return {static_cast<uint64_t>(offset_bytes), static_cast<uint64_t>(size_bytes)};
}

std::string_view PageFetcher::ReadIndex(Integrity::Part part, Buffer* buffer) const {
  const File& file = column_.file();
  const auto [offset_bytes, size_bytes] = IndexRange(part);
  if (size_bytes == 0) return {};
  const std::string_view bytes = file.Read(offset_bytes, size_bytes, buffer, counters_);
  if (file.integrity) file.integrity->Check(part, row_group_, column_.index(), -1, bytes);
  return bytes;
}

PageDirectory PageFetcher::ReadDirectory() {
  std::optional<PageDirectory> directory = DirectoryFromIndex();
  return directory ? std::move(*directory) : DirectoryFromHeaders();
}

// An index that makes no sense is ignored, as the headers tell the same.
std::optional<PageDirectory> PageFetcher::DirectoryFromIndex() const {
  const Extent extent = ChunkExtent();
  Buffer buffer;
  const std::string_view bytes = ReadIndex(Integrity::Part::kOffsetIndex, &buffer);
  if (bytes.empty()) return std::nullopt;
  OffsetIndex index;
  Parse(bytes, &index);
  const std::vector<PageLocation>& locations = index.page_locations;
  if (locations.empty() || locations[0].first_row_index != 0) return std::nullopt;

  const int64_t num_rows = column_.file().metadata.row_groups[row_group_].num_rows;
  PageDirectory directory{.indexed = true};
  directory.pages.reserve(locations.size());
  directory.first_rows.reserve(locations.size() + 1);
  int64_t last_row = -1;
  int64_t end_bytes = extent.begin_bytes;
  for (const auto& [offset, size, first_row] : locations) {
    if (first_row <= last_row || first_row >= num_rows || offset < end_bytes || size <= 0 ||
        !column_.file().Holds(offset, size)) {
      return std::nullopt;
    }
    directory.pages.push_back({offset, size, static_cast<int>(directory.pages.size())});
    directory.first_rows.push_back(last_row = first_row);
    end_bytes = offset + size;
  }
  directory.first_rows.push_back(num_rows);
  if (const int64_t gap_bytes = locations[0].offset - extent.begin_bytes; gap_bytes > 0) {
    directory.dictionary = PagePlace{extent.begin_bytes, gap_bytes};
  }
  return directory;
}

PageDirectory PageFetcher::DirectoryFromHeaders() {
  const Extent extent = ChunkExtent();
  const bool whole = !sparse_ && extent.end_bytes - extent.begin_bytes <= kWholeChunkBytes;
  const bool flat = column_.leaf().max_repetition == 0;
  const int64_t total = flat ? column_.file().metadata.row_groups[row_group_].num_rows
                             : column_.metadata(row_group_).num_values;
  PageDirectory directory;
  int64_t offset_bytes = extent.begin_bytes;
  int64_t seen = 0;
  int ordinal = 0;
  while (seen < total && offset_bytes < extent.end_bytes) {
    CheckCancel();
    if (column_.file().remote) AskAhead(offset_bytes);
    PageHeader header;
    const std::string_view bytes =
        ReadHeader(offset_bytes, whole ? kWholeChunkBytes : kHeaderProbeBytes, &header);
    const PagePlace place{offset_bytes, std::ssize(bytes) + header.compressed_page_size,
                          IsDataPage(header) ? ordinal++ : -1};
    CheckHeader(place.ordinal, bytes);
    offset_bytes += place.size_bytes;
    if (header.type == PageType::kDictionaryPage) {
      if (directory.dictionary || ordinal > 0) ThrowCorrupt("a dictionary page is out of place");
      directory.dictionary = place;
    } else if (IsDataPage(header) && SlotCount(header) > 0) {
      directory.pages.push_back(place);
      if (flat) directory.first_rows.push_back(seen);
      seen += SlotCount(header);
    }
  }
  if (seen != total) ThrowCorrupt("a column chunk has the wrong number of values");
  if (flat) directory.first_rows.push_back(total);
  return directory;
}

}  // namespace carbonlake::parquet
