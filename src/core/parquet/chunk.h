// The cached form of a column chunk: whatever has been decoded of it so far, as one wanted type.
#pragma once

#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/parquet/file.h"
#include "core/parquet/page_fetcher.h"

namespace carbonlake::parquet {

// One thread's access to a cached chunk. Each part is loaded when first asked for, by whichever
// thread asks, and lasts as long as the handle. Errors name the file and column.
class ChunkHandle {
 public:
  // Does no I/O. Borrows `counters`, which may be null.
  ChunkHandle(std::shared_ptr<const LeafColumn> column, int row_group, bool sparse,
              ReadCounters* counters);

  const LeafColumn& column() const { return *column_; }
  int row_group() const { return row_group_; }

  const PageDirectory& directory();
  const ChunkDictionary& dictionary();

  // `index` is a position in the directory. Where that gives rows, the page has exactly those.
  const Page& page(size_t index) {
    return index < used_.size() && used_[index].whole != nullptr ? *used_[index].whole
                                                                 : FirstUse(index);
  }

  // Sets the page of each run, which names slots of the page at the same place of `indexes`. Few
  // slots of a page that is seldom wanted are picked out of it, and nothing is cached; the run then
  // covers a page of just those. For columns outside lists.
  void Attach(std::span<const size_t> indexes, std::span<PageRun> runs);

  // As FileColumn describes them.
  void ListIndexes(bool with_bounds, std::vector<ByteRange>* out) const;
  void ListPages(std::span<const RowSpan> rows, std::vector<ByteRange>* out);

  // Whether the footer says that every data page is dictionary-coded. Pages are held to that.
  bool AllCoded() const;

  // Null if the chunk has no usable page index.
  std::shared_ptr<const std::vector<PageBounds>> page_bounds();

  // False only if the chunk's bloom filter lacks these PLAIN bytes.
  bool MayContain(std::string_view stored);

  // As ColumnReader describes it.
  void LimitCaching(cache::Allowance& allowance) noexcept;

  // Throws the error for a slot that Page::unfit lists.
  [[noreturn]] void ThrowUnfit() const;

 private:
  struct Entry;

  struct Picked {
    std::vector<uint32_t> slots;
    Page page;
  };

  // What this handle has of a page.
  struct Use {
    const Page* whole = nullptr;
    Picked* picked = nullptr;
  };

  bool ShouldPick(size_t index, uint32_t count);
  void Pick(std::span<const size_t> indexes);
  const ChunkDictionary* DictionaryForPicks(std::span<PickedValues> picks);
  void CheckCoded(const Page& page, const ChunkDictionary& entries) const;
  PageFormat Format() const;
  const Page& FirstUse(size_t index);
  Page LoadPage(size_t index);
  ChunkDictionary LoadDictionary();
  void Charge(size_t size_bytes);

  std::shared_ptr<const LeafColumn> column_;
  int row_group_;
  ReadCounters* counters_;
  std::string key_;
  std::shared_ptr<Entry> entry_;
  MemoryClaim claim_;  // For what this handle has loaded, which the cache cannot free meanwhile.
  PageFetcher fetcher_;
  std::vector<Use> used_;
  std::forward_list<Picked> picked_;
  bool decoded_ = false;   // Has added a page to the entry.
  bool revisits_ = false;  // Has come back to a page for other slots.
};

}  // namespace carbonlake::parquet
