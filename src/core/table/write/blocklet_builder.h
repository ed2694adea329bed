// Turns a stream of records into columns, one blocklet at a time.
#pragma once

#include <span>
#include <vector>

#include "core/parquet/write/file_writer.h"
#include "core/table/write/record_stream.h"

namespace carbonlake {

// Keeps its memory from one blocklet to the next. Not thread-safe.
class BlockletBuilder {
 public:
  explicit BlockletBuilder(const WritePlan& plan) : plan_(plan) {}

  // Replaces the blocklet with the next rows of `input`: the plan's number of them, or fewer if
  // they are large. False if there is none.
  bool Fill(RecordStream* input);

  std::span<const parquet::PageRows> pages() const { return pages_; }
  std::span<const uint64_t> arrivals() const { return arrivals_; }

 private:
  // Copies records until there are `max_rows`, or they take `max_bytes`. Returns their size.
  size_t Stage(RecordStream* input, size_t max_rows, size_t max_bytes);
  void Transpose(size_t page);

  const WritePlan& plan_;
  Buffer staging_;
  std::vector<size_t> staged_offsets_;
  std::vector<parquet::PageRows> pages_;
  std::vector<std::vector<Buffer>> strings_;  // By page and field.
  std::vector<uint64_t> arrivals_;
  MemoryReservation reservation_;
};

}  // namespace carbonlake
