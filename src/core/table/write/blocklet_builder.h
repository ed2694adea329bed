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
  // Returns the memory that the page takes, or 0 if the input has ended.
  size_t FillPage(RecordStream* input, size_t max_rows, size_t max_bytes, parquet::PageRows* page);

  // Copies records into the tile until it is full or has `max_rows`. Returns their size.
  size_t FillTile(RecordStream* input, size_t max_rows);

  const WritePlan& plan_;
  Buffer tile_;  // Few enough records that the cache holds them while each column is picked out.
  std::vector<const char*> tile_records_;
  bool input_ended_ = false;
  std::vector<parquet::PageRows> pages_;
  std::vector<uint64_t> arrivals_;
  MemoryReservation reservation_;
};

}  // namespace carbonlake
