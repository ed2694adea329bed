// Sequences of records: from memory, from temporary files, and merged.
#pragma once

#include <memory>
#include <vector>

#include "core/store/spill_file.h"
#include "core/table/write/row_buffer.h"

namespace carbonlake {

// Not thread-safe, but it may pass from one thread to another.
class RecordStream {
 public:
  virtual ~RecordStream() = default;

  // The next record, which lasts until the next call, or null at the end.
  virtual const char* Next() = 0;
};

// Whole records, back to back in a temporary file.
struct RecordExtent {
  std::shared_ptr<const SpillFile> file;
  uint64_t offset_bytes = 0;
  uint64_t size_bytes = 0;
};

// Streams hold no memory to speak of before their first record or after their last.

// The buffer's rows, sorted. Nothing may be appended to it meanwhile.
std::unique_ptr<RecordStream> StreamBuffer(std::shared_ptr<const RowBuffer> buffer);

std::unique_ptr<RecordStream> StreamExtent(RecordExtent extent, size_t buffer_bytes);

// Leaves out the records in `arrivals`, which must outlive the stream.
std::unique_ptr<RecordStream> StreamWithout(std::unique_ptr<RecordStream> input,
                                            const ArrivalSet* arrivals);

// One stream after another.
std::unique_ptr<RecordStream> Concatenate(std::vector<std::unique_ptr<RecordStream>> inputs);

// Merges streams that are sorted as `plan` says. Ties go to the earlier stream. `plan` must outlive
// the result.
std::unique_ptr<RecordStream> Merge(const WritePlan& plan,
                                    std::vector<std::unique_ptr<RecordStream>> inputs);

// Appends records to a temporary file, through a buffer.
class ExtentWriter {
 public:
  explicit ExtentWriter(std::shared_ptr<SpillFile> file)
      : file_(std::move(file)), offset_bytes_(file_->size_bytes()) {}

  void Append(const char* record);
  RecordExtent Finish();

  uint64_t size_bytes() const { return size_bytes_; }

 private:
  void Flush();

  const std::shared_ptr<SpillFile> file_;
  const uint64_t offset_bytes_;
  uint64_t size_bytes_ = 0;
  std::string unflushed_;
};

}  // namespace carbonlake
