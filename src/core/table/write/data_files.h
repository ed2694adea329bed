// Writes records into a table's data files.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/index/indexed_file_writer.h"
#include "core/table/write/blocklet_builder.h"

namespace carbonlake {

// A finished, durable file. It is deleted with this object, unless `keep` is set.
struct DataFile {
  DataFile() = default;
  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;
  ~DataFile();

  std::shared_ptr<ObjectStore> store;
  ObjectInfo object;
  bool keep = false;

  // For its add action.
  std::string name;  // Relative to the table's location.
  uint64_t num_rows = 0;
  std::string stats_json;
  std::vector<std::pair<std::string, std::string>> tags;
  Partition partition;
};

// Cuts blocklets and files to the plan's sizes. After a failure the writer can only be dropped,
// which deletes what it wrote. Not thread-safe.
class DataFileWriter {
 public:
  // `plan` outlives the writer. If `arrival_log` is set, each row's arrival number is appended to
  // it as a uint64_t, in the order of the files.
  DataFileWriter(const WritePlan& plan, SpillFile* arrival_log)
      : plan_(plan), arrival_log_(arrival_log) {}

  // Adds a stream that is sorted as the plan says. It starts a new blocklet.
  void Write(RecordStream* input);

  std::vector<std::shared_ptr<DataFile>> Finish();

 private:
  void WritePartition(RecordStream* input);
  void WriteBlocklet(const BlockletBuilder& blocklet, bool in_order);
  void FinishFile();

  const WritePlan& plan_;
  SpillFile* const arrival_log_;
  std::string name_;  // Of the open file, as is the partition.
  Partition partition_;
  std::unique_ptr<IndexedFileWriter> open_file_;
  MemoryReservation reservation_;
  std::vector<std::shared_ptr<DataFile>> files_;
};

}  // namespace carbonlake
