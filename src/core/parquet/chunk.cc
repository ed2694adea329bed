#include "core/parquet/chunk.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/base/lazy.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/parquet/bloom_filter.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/limits.h"
#include "core/parquet/statistics.h"

namespace carbonlake::parquet {
namespace {

// At most one slot in so many is picked out of a page.
constexpr uint32_t kPickedShare = 32;

// Decoding a page or dictionary into fresh memory costs about as much as picking from it so often.
// After that it is hot, and is cached. Picking more slots counts for more. A remote file's bytes
// come from the disk cache, which makes each pick cost about as much as the decoding.
uint32_t PicksBeforeCaching(const File& file) { return file.remote ? 1 : 3; }
constexpr uint32_t kSlotsPerPick = 16;

// A dictionary that is stored in no more is cached at once.
constexpr int64_t kSmallDictionaryBytes = 1024;

bool HasSlots(std::span<const uint32_t> slots, const PageRun& run) {
  if (slots.size() != run.count) return false;
  for (uint32_t i = 0; i < run.count; ++i) {
    if (slots[i] != run.slot(i)) return false;
  }
  return true;
}

void CheckRows(const Page& page, const Leaf& leaf, uint32_t num_rows) {
  const bool flat = leaf.max_repetition == 0;
  if (flat ? page.size != num_rows
           : page.row_starts.size() != num_rows || page.row_starts[0] != 0) {
    ThrowCorrupt("a page does not hold the rows that the offset index gives it");
  }
}

}  // namespace

// Most of a chunk's pages are never decoded, so this is small: it borrows a lock.
struct CachedPage {
  template <typename Function>
  const Page& Get(const Function& make) {
    static std::array<std::mutex, 61> locks;
    if (!ready.load(std::memory_order_acquire)) {
      std::lock_guard lock(locks[reinterpret_cast<uintptr_t>(this) % locks.size()]);
      if (page == nullptr) page = std::make_unique<const Page>(make());
      ready.store(true, std::memory_order_release);
    }
    return *page;
  }

  std::unique_ptr<const Page> page;
  std::atomic<bool> ready{false};
  std::atomic<uint32_t> picks{0};
};

// Holds nothing of the file, so that the cache drops footers and chunks independently.
struct ChunkHandle::Entry {
  Lazy<PageDirectory> directory;
  std::unique_ptr<CachedPage[]> pages;  // Set with the directory.
  Lazy<ChunkDictionary> dictionary;
  std::atomic<uint32_t> dictionary_picks{0};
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
      claim_(column_->account(row_group)),
      fetcher_(*column_, row_group, sparse, counters) {
  if (!entry_) entry_ = cache::Insert(key_, std::make_shared<Entry>(), sizeof(Entry));
}

void ChunkHandle::Charge(size_t size_bytes) {
  const size_t limit_bytes = std::max(kMaxChunkMemoryBytes, MemoryLimit());
  if (entry_->size_bytes + size_bytes > limit_bytes) {
    ThrowLimitExceeded("bytes in a decoded column chunk", limit_bytes);
  }
  claim_.Add(size_bytes);
  cache::Resize(key_, entry_.get(), entry_->size_bytes += size_bytes);
}

PageFormat ChunkHandle::Format() const {
  return {column_->leaf(), column_->metadata(row_group_).codec, column_->converter(),
          column_->keep_levels(), column_->account(row_group_)};
}

const PageDirectory& ChunkHandle::directory() {
  const auto load = [this] {
    PageDirectory directory = fetcher_.ReadDirectory();
    const size_t count = directory.pages.size();
    Charge(count * (sizeof(PagePlace) + sizeof(uint32_t) + sizeof(CachedPage)));
    entry_->pages = std::make_unique<CachedPage[]>(count);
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
  fetcher_.Done(*place);
  Charge(dictionary.memory_bytes);
  return dictionary;
}

const Page& ChunkHandle::FirstUse(size_t index) {
  used_.resize(directory().pages.size());
  bool cached = true;
  const Page& page = entry_->pages[index].Get([&] {
    cached = false;
    decoded_ = true;
    return column_->Naming(row_group_, [&] { return LoadPage(index); });
  });
  if (counters_ != nullptr && used_[index].picked == nullptr) {
    ++counters_->pages_read;
    counters_->pages_cached += cached ? 1 : 0;
  }
  return *(used_[index].whole = &page);
}

void ChunkHandle::Attach(std::span<const size_t> indexes, std::span<PageRun> runs) {
  if (used_.empty()) used_.resize(directory().pages.size());
  std::vector<size_t> fresh;
  for (size_t i = 0; i < runs.size(); ++i) {
    PageRun& run = runs[i];
    Use& use = used_[indexes[i]];
    if (use.picked != nullptr && !HasSlots(use.picked->slots, run)) {
      revisits_ = true;
    } else if (use.picked == nullptr && ShouldPick(indexes[i], run.count)) {
      Picked& picked = picked_.emplace_front();
      for (uint32_t slot = 0; slot < run.count; ++slot) picked.slots.push_back(run.slot(slot));
      fresh.push_back(indexes[i]);
      run = {&picked.page, 0, run.count};
      continue;
    } else if (use.picked != nullptr) {
      run = {&use.picked->page, 0, run.count};
      continue;
    }
    run.page = &page(indexes[i]);
  }
  if (!fresh.empty()) column_->Naming(row_group_, [&] { Pick(fresh); });
}

bool ChunkHandle::ShouldPick(size_t index, uint32_t count) {
  CachedPage& cached = entry_->pages[index];
  if (revisits_ || count > kBatchRows / kPickedShare || cached.ready) return false;
  const std::vector<uint32_t>& first_rows = directory().first_rows;
  const uint32_t rows = first_rows[index + 1] - first_rows[index];
  // A scan would come back to a longer page for its next batch.
  if (count > rows / kPickedShare || (rows > kBatchRows && !fetcher_.sparse())) return false;
  return cached.picks.fetch_add(1 + count / kSlotsPerPick) < PicksBeforeCaching(column_->file());
}

// Fills the newest of `picked_`, which are for these pages, last first.
void ChunkHandle::Pick(std::span<const size_t> indexes) {
  const PageDirectory& places = directory();
  std::vector<Picked*> targets(indexes.size());
  auto next = picked_.begin();
  for (size_t i = indexes.size(); i-- > 0;) targets[i] = &*next++;

  std::vector<PickedValues> picks;
  picks.reserve(indexes.size());
  MemoryClaim picks_claim(column_->account(row_group_));
  for (size_t i = 0; i < indexes.size(); ++i) {
    CheckCancel();
    const size_t index = indexes[i];
    picks.push_back(PickSlots(Format(), fetcher_.Fetch(places.pages[index]),
                              places.first_rows[index + 1] - places.first_rows[index],
                              targets[i]->slots));
    picks_claim.Add(picks.back().plain.size());
    fetcher_.Done(places.pages[index]);
  }
  const ChunkDictionary none;
  const ChunkDictionary* loaded = DictionaryForPicks(picks);
  const ChunkDictionary& entries = loaded != nullptr ? *loaded : none;
  for (size_t i = 0; i < indexes.size(); ++i) {
    targets[i]->page = DecodePicked(Format(), picks[i], entries);
    CheckCoded(targets[i]->page, entries);
    claim_.Add(targets[i]->page.memory_bytes());
    used_[indexes[i]].picked = targets[i];
    if (counters_ != nullptr) ++counters_->pages_read;
  }
}

// Null if the codes have been looked up in the stored dictionary instead.
const ChunkDictionary* ChunkHandle::DictionaryForPicks(std::span<PickedValues> picks) {
  const std::optional<PagePlace>& place = directory().dictionary;
  if (!place || place->size_bytes <= kSmallDictionaryBytes || entry_->dictionary.ready()) {
    return &dictionary();
  }
  if (std::ranges::all_of(picks, [](const auto& picked) { return picked.codes.empty(); })) {
    return nullptr;
  }
  if (!fetcher_.sparse() || entry_->dictionary_picks++ >= PicksBeforeCaching(column_->file()) ||
      !ResolveCodes(Format(), fetcher_.Fetch(*place), picks)) {
    return &dictionary();
  }
  fetcher_.Done(*place);
  return nullptr;
}

void ChunkHandle::CheckCoded(const Page& page, const ChunkDictionary& entries) const {
  if (page.form != Page::Form::kCodes && entries.values && AllCoded()) {
    ThrowCorrupt("a page is not dictionary-coded, though the footer says that all are");
  }
}

Page ChunkHandle::LoadPage(size_t index) {
  CheckCancel();
  const PageDirectory& places = directory();
  const ChunkDictionary& entries = dictionary();
  Page page = DecodePage(Format(), fetcher_.Fetch(places.pages[index]), entries);
  fetcher_.Done(places.pages[index]);
  if (!places.first_rows.empty()) {
    CheckRows(page, column_->leaf(), places.first_rows[index + 1] - places.first_rows[index]);
  }
  CheckCoded(page, entries);
  Charge(sizeof(Page) + page.memory_bytes());
  return page;
}

void ChunkHandle::ListIndexes(bool with_bounds, std::vector<ByteRange>* out) const {
  using Part = Integrity::Part;
  if (!entry_->directory.ready()) out->push_back(fetcher_.IndexRange(Part::kOffsetIndex));
  if (with_bounds && !entry_->bounds.ready()) {
    out->push_back(fetcher_.IndexRange(Part::kColumnIndex));
  }
}

void ChunkHandle::ListPages(std::span<const RowSpan> rows, std::vector<ByteRange>* out) {
  if (rows.empty()) return;
  const int64_t num_rows = column_->file().metadata.row_groups[row_group_].num_rows;
  const bool all_rows = rows[0].begin == 0 && rows[0].end == num_rows;
  const ByteRange index = fetcher_.IndexRange(Integrity::Part::kOffsetIndex);
  // Without an offset index, finding one page takes the headers of all.
  if (!entry_->directory.ready() && (all_rows || index.size_bytes == 0)) {
    out->insert(out->end(), {index, fetcher_.ChunkRange()});
    return;
  }
  const PageDirectory& places = directory();
  const auto add = [&](const PagePlace& place) {
    out->push_back(
        {static_cast<uint64_t>(place.offset_bytes), static_cast<uint64_t>(place.size_bytes)});
  };
  const size_t listed = out->size();
  const std::vector<uint32_t>& first_rows = places.first_rows;
  for (size_t page = 0; page < places.pages.size(); ++page) {
    if (!first_rows.empty()) {
      while (!rows.empty() && rows[0].end <= first_rows[page]) rows = rows.subspan(1);
      if (rows.empty() || rows[0].begin >= first_rows[page + 1]) continue;
    }
    if (!entry_->pages[page].ready) add(places.pages[page]);
  }
  if (out->size() > listed && places.dictionary && !entry_->dictionary.ready()) {
    add(*places.dictionary);
  }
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

void ChunkHandle::LimitCaching(cache::Allowance& allowance) noexcept {
  if (!allowance.Take(entry_->size_bytes) && decoded_) cache::Erase(key_, entry_.get());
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
