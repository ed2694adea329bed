// Pending rows in memory.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/base/memory.h"
#include "core/table/write/arrival_set.h"
#include "core/table/write/write_plan.h"

namespace carbonlake {

// Records of consecutive arrival numbers. They fill the block from its front, and their offsets
// from its back, so nothing moves: other threads may read the rows that are there while one adds.
class RowBlock {
 public:
  RowBlock(uint64_t first_arrival, size_t size_bytes);
  RowBlock(const RowBlock&) = delete;
  RowBlock& operator=(const RowBlock&) = delete;
  ~RowBlock();

  // The smallest block that holds such a record.
  static size_t BytesFor(size_t record_bytes) {
    return record_bytes + sizeof(uint32_t) + Buffer::kPaddingBytes;
  }

  bool HasRoom(size_t record_bytes) const {
    return used_bytes_ + record_bytes + (num_rows_ + 1) * sizeof(uint32_t) <= capacity_bytes_;
  }

  // Where the next record is to be written. Add() then counts it.
  char* free_space() { return memory_ + used_bytes_; }
  void Add();

  const char* record(uint32_t row) const {
    return memory_ + LoadUnaligned<uint32_t>(OffsetSlot(row));
  }

  uint64_t first_arrival() const { return first_arrival_; }
  uint32_t num_rows() const { return num_rows_; }

 private:
  char* OffsetSlot(uint32_t row) const {
    return memory_ + capacity_bytes_ - (row + 1) * sizeof(uint32_t);
  }

  const uint64_t first_arrival_;
  const size_t capacity_bytes_;  // Without the padding.
  char* const memory_;
  MemoryReservation reservation_;
  size_t used_bytes_ = 0;
  uint32_t num_rows_ = 0;
};

// Rows of consecutive arrival numbers. The const methods are thread-safe.
class RowBuffer {
 public:
  RowBuffer(std::shared_ptr<const WritePlan> plan, uint64_t first_arrival);

  // Whether Append() can take such a record without allocating.
  bool HasRoom(size_t record_bytes) const {
    return !blocks_.empty() && blocks_.back()->HasRoom(record_bytes);
  }

  // `record_bytes` is the layout's size for `row`. A failure leaves the rows as they were.
  void Append(const Cell* row, size_t record_bytes);

  const char* Find(uint64_t arrival) const;

  // The records in the order of the plan's sort columns, and then of arrival. Calls `poll` every
  // few milliseconds, to give it the chance to throw.
  std::vector<const char*> SortedRecords(const std::function<void()>& poll) const;

  // What the rows take, and what sorting them will.
  size_t memory_bytes() const { return block_bytes_ + SortBytes(); }

  ArrivalRange arrivals() const { return arrivals_; }
  const std::vector<std::shared_ptr<RowBlock>>& blocks() const { return blocks_; }

 private:
  size_t SortBytes() const;

  const std::shared_ptr<const WritePlan> plan_;
  ArrivalRange arrivals_;
  std::vector<std::shared_ptr<RowBlock>> blocks_;
  size_t block_bytes_ = 0;
  size_t key_bytes_ = 0;
};

// Loops over records that lie apart start loading each one this many turns early.
inline constexpr size_t kPrefetchRecords = 8;

inline void PrefetchRecord(const char* record) {
  for (int line = 0; line < 4; ++line) __builtin_prefetch(record + 64 * line);
}

}  // namespace carbonlake
