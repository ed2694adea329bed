// Finds and fetches the pages of one column chunk, as stored.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/parquet/file.h"
#include "core/parquet/page_decoder.h"

namespace carbonlake::parquet {

struct PagePlace {
  int64_t offset_bytes = 0;
  int64_t size_bytes = 0;  // With the header. Only a hint: the header decides.
  int ordinal = -1;        // As Integrity counts pages.
};

struct PageDirectory {
  std::optional<PagePlace> dictionary;
  std::vector<PagePlace> pages;  // Data pages. Those without values are left out.
  // Each page's first row, then the row count. Empty if rows may span pages, as they can in lists
  // that have no offset index.
  std::vector<uint32_t> first_rows;
  bool indexed = false;  // Taken from the offset index.
};

// Not thread-safe. Borrows `column` and `counters`, which may be null.
class PageFetcher {
 public:
  PageFetcher(const LeafColumn& column, int row_group, bool sparse, ReadCounters* counters)
      : column_(column),
        row_group_(row_group),
        sparse_(sparse),
        counters_(counters),
        claim_(column.account(row_group)) {}
  PageFetcher(PageFetcher&&) noexcept = default;
  PageFetcher& operator=(PageFetcher&&) = delete;
  ~PageFetcher() { Release(); }

  bool sparse() const { return sparse_; }

  // From the offset index or, without a usable one, from the page headers.
  PageDirectory ReadDirectory();

  // Verifies the page's checksums. The body lasts until the next call. Unless the fetcher is
  // sparse, it reads ahead.
  StoredPage Fetch(const PagePlace& place);

  // Says that a fetched page is no longer in use. Gives the buffer back unless it holds more.
  void Done(const PagePlace& place);

  // The bytes of the chunk's column index or offset index, verified; empty if there is none.
  std::string_view ReadIndex(Integrity::Part part, Buffer* buffer) const;

  // Where such an index is, which is empty if there is none, and where all the pages are.
  ByteRange IndexRange(Integrity::Part part) const;
  ByteRange ChunkRange() const;

 private:
  struct Extent {
    int64_t begin_bytes;
    int64_t end_bytes;
  };

  void Release() noexcept;
  Extent ChunkExtent() const;
  std::optional<PageDirectory> DirectoryFromIndex() const;
  PageDirectory DirectoryFromHeaders();

  // At least `size_bytes` from the offset on. If that takes a read, it is of `ahead_bytes` or more.
  std::string_view Window(int64_t offset_bytes, int64_t size_bytes, int64_t ahead_bytes);

  // Keeps a remote store some way ahead of one who reads the chunk from start to end.
  void AskAhead(int64_t offset_bytes);

  // Returns the header's own bytes.
  std::string_view ReadHeader(int64_t offset_bytes, int64_t ahead_bytes, PageHeader* header);

  void CheckHeader(int ordinal, std::string_view bytes) const;

  const LeafColumn& column_;
  const int row_group_;
  const bool sparse_;
  ReadCounters* const counters_;
  MemoryClaim claim_;  // For the buffer, since chunks may share their bytes.
  Buffer buffer_;
  std::string_view window_;
  int64_t window_offset_bytes_ = 0;
  int64_t asked_end_bytes_ = 0;
  std::shared_ptr<void> hold_;  // Keeps what was asked for.
};

}  // namespace carbonlake::parquet
