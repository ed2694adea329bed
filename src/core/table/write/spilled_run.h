// A row buffer that has been sorted and written to a temporary file.
#pragma once

#include <memory>
#include <vector>

#include "core/table/write/record_stream.h"

namespace carbonlake {

// The file holds the sorted records, then where each one is, in order of arrival. Immutable and
// thread-safe.
class SpilledRun {
 public:
  // A part of the records that a query reads at once.
  struct Block {
    RecordExtent extent;
    uint32_t num_rows;
  };

  // Appends to `file`, which a failure leaves as it was. `poll` is called often, and may throw.
  SpilledRun(const RowBuffer& buffer, const std::shared_ptr<SpillFile>& file,
             const std::function<void()>& poll);

  ArrivalRange arrivals() const { return arrivals_; }
  const RecordExtent& records() const { return records_; }
  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  void Write(const RowBuffer& buffer, const std::shared_ptr<SpillFile>& file,
             const std::function<void()>& poll);

  ArrivalRange arrivals_;
  RecordExtent records_;
  std::vector<Block> blocks_;
};

// Reads single records from the runs of one table. Rows taken in order of arrival cost one read
// each, all within one run at a time, which the system's cache can hold. Not thread-safe.
class RunFetcher {
 public:
  // Within a run, as a buffer never reaches 4 GB.
  struct Location {
    uint32_t offset_bytes;
    uint32_t size_bytes;
  };

  // Copies the record into `out`.
  const char* Fetch(const SpilledRun& run, uint64_t arrival, Buffer* out);

 private:
  ArrivalRange window_;  // The rows whose locations are at hand.
  std::vector<Location> locations_;
};

}  // namespace carbonlake
