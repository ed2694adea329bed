#include "core/parquet/chunk.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/parquet/bloom_filter.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/limits.h"
#include "core/parquet/statistics.h"

namespace carbonlake::parquet {
namespace {

// A value that one thread makes while others wait, and that all then read without a lock. If making
// it fails, the next caller tries again.
template <typename T>
class Lazy {
 public:
  template <typename Function>
  T& Get(const Function& make) {
    if (!ready_.load(std::memory_order_acquire)) {
      std::lock_guard lock(mutex_);
      if (!ready_.load(std::memory_order_relaxed)) {
        value_ = make();
        ready_.store(true, std::memory_order_release);
      }
    }
    return value_;
  }

 private:
  std::atomic<bool> ready_{false};
  T value_;
  std::mutex mutex_;
};

void CheckRows(const Page& page, const Leaf& leaf, uint32_t num_rows) {
  const bool flat = leaf.max_repetition == 0;
  if (flat ? page.size != num_rows
           : page.row_starts.size() != num_rows || page.row_starts[0] != 0) {
    ThrowCorrupt("a page does not hold the rows that the offset index gives it");
  }
}

}  // namespace

// Holds nothing of the file, so that the cache drops footers and chunks independently.
struct ChunkHandle::Entry {
  Lazy<PageDirectory> directory;
  std::unique_ptr<Lazy<Page>[]> pages;  // Set with the directory.
  Lazy<ChunkDictionary> dictionary;
  Lazy<std::shared_ptr<const std::vector<PageBounds>>> bounds;
  Lazy<BloomFilter> bloom_filter;
  std::atomic<size_t> size_bytes{sizeof(Entry)};
};

ChunkHandle::ChunkHandle(std::shared_ptr<const LeafColumn> column, int row_group, bool sparse,
                         ReadCounters* counters)
    : column_(std::move(column)),
      row_group_(row_group),
      counters_(counters),
      key_(column_->CacheKey(row_group)),
      entry_(cache::Find<Entry>(key_)),
      fetcher_(*column_, row_group, sparse, counters) {
  if (!entry_) entry_ = cache::Insert(key_, std::make_shared<Entry>(), sizeof(Entry));
}

void ChunkHandle::Charge(size_t size_bytes) {
  const size_t limit_bytes = std::max(kMaxChunkMemoryBytes, MemoryLimit());
  if (entry_->size_bytes + size_bytes > limit_bytes) {
    ThrowLimitExceeded("bytes in a decoded column chunk", limit_bytes);
  }
  cache::Resize(key_, entry_.get(), entry_->size_bytes += size_bytes);
}

PageFormat ChunkHandle::Format() const {
  return {column_->leaf(), column_->metadata(row_group_).codec, column_->converter(),
          column_->keep_levels()};
}

const PageDirectory& ChunkHandle::directory() {
  const auto load = [this] {
    PageDirectory directory = fetcher_.ReadDirectory();
    const size_t count = directory.pages.size();
    Charge(count * (sizeof(PagePlace) + sizeof(uint32_t) + sizeof(Lazy<Page>)));
    entry_->pages = std::make_unique<Lazy<Page>[]>(count);
    return directory;
  };
  return entry_->directory.Get([&] { return column_->Naming(row_group_, load); });
}

const ChunkDictionary& ChunkHandle::dictionary() {
  return entry_->dictionary.Get(
      [this] { return column_->Naming(row_group_, [this] { return LoadDictionary(); }); });
}

ChunkDictionary ChunkHandle::LoadDictionary() {
  const std::optional<PagePlace>& place = directory().dictionary;
  if (!place || column_->converter() == nullptr) return {};
  const StoredPage stored = fetcher_.Fetch(*place);
  if (stored.header.type != PageType::kDictionaryPage) return {};
  const auto& statistics = column_->metadata(row_group_).statistics;
  const bool none_null =
      statistics && statistics->null_count && RulesOutNulls(*column_, *statistics->null_count);
  ChunkDictionary dictionary =
      DecodeDictionary(Format(), stored, column_->leaf().max_definition > 0 && !none_null);
  Charge(dictionary.memory_bytes);
  return dictionary;
}

const Page& ChunkHandle::FirstUse(size_t index) {
  used_.resize(directory().pages.size());
  bool cached = true;
  const Page& page = entry_->pages[index].Get([&] {
    cached = false;
    return column_->Naming(row_group_, [&] { return LoadPage(index); });
  });
  if (counters_ != nullptr) {
    ++counters_->pages_read;
    counters_->pages_cached += cached ? 1 : 0;
  }
  return *(used_[index] = &page);
}

Page ChunkHandle::LoadPage(size_t index) {
  CheckCancel();
  const PageDirectory& places = directory();
  const ChunkDictionary& entries = dictionary();
  Page page = DecodePage(Format(), fetcher_.Fetch(places.pages[index]), entries);
  if (index + 1 == places.pages.size()) fetcher_.Release();
  if (!places.first_rows.empty()) {
    CheckRows(page, column_->leaf(), places.first_rows[index + 1] - places.first_rows[index]);
  }
  if (page.form != Page::Form::kCodes && entries.values && AllCoded()) {
    ThrowCorrupt("a page is not dictionary-coded, though the footer says that all are");
  }
  Charge(page.memory_bytes());
  return page;
}

bool ChunkHandle::AllCoded() const {
  const auto& metadata = column_->chunk(row_group_).meta_data;
  if (!metadata) return false;
  const auto& stats = metadata->encoding_stats;
  if (!stats.empty()) {
    return std::all_of(stats.begin(), stats.end(), [](const PageEncodingStats& pages) {
      return pages.page_type == PageType::kDictionaryPage || IsDictionaryEncoding(pages.encoding);
    });
  }
  // The list also has the encodings of levels. If it has PLAIN, that may be the dictionary's own.
  const auto& used = metadata->encodings;
  return metadata->type != PhysicalType::kBoolean &&
         std::any_of(used.begin(), used.end(), IsDictionaryEncoding) &&
         std::all_of(used.begin(), used.end(), [](Encoding encoding) {
           return IsDictionaryEncoding(encoding) || encoding == Encoding::kRle ||
                  encoding == Encoding::kBitPacked;
         });
}

std::shared_ptr<const std::vector<PageBounds>> ChunkHandle::page_bounds() {
  const auto load = [this]() -> std::shared_ptr<const std::vector<PageBounds>> {
    if (!directory().indexed) return nullptr;
    Buffer buffer;
    const std::string_view bytes = fetcher_.ReadIndex(Integrity::Part::kColumnIndex, &buffer);
    if (bytes.empty()) return nullptr;
    ColumnIndex index;
    Parse(bytes, &index);
    std::vector<PageBounds> bounds = BoundsOfPages(*column_, index, directory().first_rows);
    if (bounds.empty()) return nullptr;
    Charge(bounds.size() * sizeof(PageBounds) + bytes.size());
    return std::make_shared<std::vector<PageBounds>>(std::move(bounds));
  };
  return entry_->bounds.Get([&] { return column_->Naming(row_group_, load); });
}

bool ChunkHandle::MayContain(std::string_view stored) {
  return column_->Naming(row_group_, [&] {
    const BloomFilter& filter = entry_->bloom_filter.Get([this] {
      BloomFilter loaded(column_->file(), column_->metadata(row_group_), counters_);
      Charge(loaded.memory_bytes());
      return loaded;
    });
    return filter.MayContain(column_->file(), stored, counters_);
  });
}

void ChunkHandle::ThrowUnfit() const {
  const Type& type = column_->converter()->type();
  const bool temporal = type.id >= TypeId::kDate && type.id <= TypeId::kTimestampNtz;
  throw Error(
      temporal ? ErrorCode::kDatetimeOutOfRange : ErrorCode::kNumericOutOfRange,
      Cat("cannot read Parquet file \"", column_->file().object.key, "\": a value of column \"",
          column_->leaf().path, "\" is out of range for type ", type.ToString()));
}

}  // namespace carbonlake::parquet
