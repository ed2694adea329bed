// What a search of a value index found.
#pragma once

#include <vector>

#include "core/base/memory.h"
#include "core/index/container.h"
#include "core/index/value_index.h"
#include "core/index/value_node.h"

namespace carbonlake {

class FoundRows final : public Postings {
 public:
  // Borrows the first two arguments. Throws kCorrupt if a row is not in the file.
  FoundRows(const IndexContainer& container, const FramedSection& section, KeyedRows rows);

  bool exact() const override { return exact_; }
  uint64_t num_rows() const override { return num_rows_; }
  uint32_t num_rows(int row_group) const override;
  bool Mark(int row_group, std::span<uint64_t> words,
            parquet::ReadCounters* counters) const override;
  bool List(int row_group, std::vector<uint32_t>* rows,
            parquet::ReadCounters* counters) const override;

 private:
  std::span<const uint64_t> PositionsIn(int row_group) const;
  std::span<const PostingPlace> PostingsIn(int row_group) const;

  // Calls `use` with the posting's bytes.
  template <typename Use>
  void Fetch(const PostingPlace& place, parquet::ReadCounters* counters, const Use& use) const;

  const IndexContainer& container_;
  const FramedSection& section_;
  const bool exact_;
  std::vector<uint64_t> positions_;     // Ascending.
  std::vector<PostingPlace> postings_;  // By row group.
  uint64_t num_rows_ = 0;
  MemoryReservation reservation_;
};

}  // namespace carbonlake
