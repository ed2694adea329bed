#include "core/index/found_rows.h"

#include <algorithm>

#include "core/base/radix_sort.h"
#include "core/base/threads.h"
#include "core/index/postings_codec.h"

namespace carbonlake {
namespace {

using section::Require;

struct PostingBytes {
  Buffer buffer;
  std::string_view bytes;
};

void SortPositions(std::vector<uint64_t>* positions) {
  if (std::ranges::is_sorted(*positions)) return;
  const std::vector<uint32_t> order = SortedOrder(*positions, CheckCancel);
  std::vector<uint64_t> sorted(order.size());
  for (size_t i = 0; i < order.size(); ++i) sorted[i] = (*positions)[order[i]];
  *positions = std::move(sorted);
}

}  // namespace

FoundRows::FoundRows(const IndexContainer& container, const FramedSection& section, KeyedRows rows)
    : container_(container),
      section_(section),
      exact_(rows.exact),
      positions_(std::move(rows.positions)),
      postings_(std::move(rows.postings)),
      num_rows_(positions_.size()) {
  SortPositions(&positions_);
  Require(positions_.empty() || positions_.back() < container.first_rows().back());
  Require(std::ranges::adjacent_find(positions_) == positions_.end());
  std::ranges::sort(postings_, {}, &PostingPlace::row_group);
  for (const PostingPlace& place : postings_) {
    Require(place.row_group < container.num_row_groups() &&
            place.num_rows <= container.num_rows(place.row_group));
    num_rows_ += place.num_rows;
  }
  Require(num_rows_ <= container.first_rows().back());
  // The reservation takes a lock, which a lookup of a few rows need not pay for.
  if (positions_.size() + postings_.size() > kBatchRows) {
    reservation_.Resize(positions_.capacity() * sizeof(uint64_t) +
                        postings_.capacity() * sizeof(PostingPlace));
  }
}

std::span<const uint64_t> FoundRows::PositionsIn(int row_group) const {
  const std::vector<uint64_t>& first_rows = container_.first_rows();
  return {std::ranges::lower_bound(positions_, first_rows.at(row_group)),
          std::ranges::lower_bound(positions_, first_rows.at(row_group + 1))};
}

std::span<const PostingPlace> FoundRows::PostingsIn(int row_group) const {
  const auto group = static_cast<uint32_t>(row_group);
  return {std::ranges::lower_bound(postings_, group, {}, &PostingPlace::row_group),
          std::ranges::upper_bound(postings_, group, {}, &PostingPlace::row_group)};
}

uint32_t FoundRows::num_rows(int row_group) const {
  uint64_t count = PositionsIn(row_group).size();
  for (const PostingPlace& place : PostingsIn(row_group)) count += place.num_rows;
  return std::min<uint64_t>(count, container_.num_rows(row_group));
}

template <typename Use>
void FoundRows::Fetch(const PostingPlace& place, parquet::ReadCounters* counters,
                      const Use& use) const {
  CheckCancel();
  const auto [offset_bytes, size_bytes] = place.read_range;
  const std::string key = section_.CacheKey('p', offset_bytes);
  std::shared_ptr<const PostingBytes> stored = cache::Find<const PostingBytes>(key);
  if (stored == nullptr) {
    auto read = std::make_shared<PostingBytes>();
    read->bytes = section_.Read(offset_bytes, size_bytes, &read->buffer, counters);
    stored =
        cache::Insert<const PostingBytes>(key, read, sizeof(*read) + read->buffer.capacity_bytes());
  }
  Require(stored->bytes.size() == size_bytes);
  use(stored->bytes.substr(place.range.offset_bytes - offset_bytes, place.range.size_bytes));
}

bool FoundRows::Mark(int row_group, std::span<uint64_t> words,
                     parquet::ReadCounters* counters) const {
  const uint64_t first_row = container_.first_rows().at(row_group);
  for (const uint64_t position : PositionsIn(row_group)) {
    const uint64_t row = position - first_row;
    words[row / 64] |= uint64_t{1} << (row % 64);
  }
  return container_.Guarded([&] {
    for (const PostingPlace& place : PostingsIn(row_group)) {
      Fetch(place, counters, [&](std::string_view posting) {
        MarkPosting(posting, container_.num_rows(row_group), words);
      });
    }
  });
}

bool FoundRows::List(int row_group, std::vector<uint32_t>* rows,
                     parquet::ReadCounters* counters) const {
  rows->clear();
  const std::span<const uint64_t> positions = PositionsIn(row_group);
  const std::span<const PostingPlace> postings = PostingsIn(row_group);
  if (postings.empty()) {
    const uint64_t first_row = container_.first_rows()[row_group];
    for (const uint64_t position : positions) rows->push_back(position - first_row);
    return true;
  }
  const uint32_t blocklet_rows = container_.num_rows(row_group);
  rows->reserve(num_rows(row_group));
  if (postings.size() == 1 && positions.empty()) {
    return container_.Guarded([&] {
      Fetch(postings[0], counters,
            [&](std::string_view posting) { ListPosting(posting, blocklet_rows, rows); });
      Require(rows->size() == postings[0].num_rows);
    });
  }
  std::vector<uint64_t> words((size_t{blocklet_rows} + 63) / 64);
  if (!Mark(row_group, words, counters)) return false;
  ListBits(words, rows);
  return container_.Guarded([&] { Require(rows->size() == num_rows(row_group)); });
}

}  // namespace carbonlake
