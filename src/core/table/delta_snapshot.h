#pragma once

#include <mutex>

#include "core/delta/table_state.h"
#include "core/store/location.h"
#include "core/table/snapshot.h"

namespace carbonlake {

// A version of a Delta table, native or foreign.
class DeltaSnapshot final : public Snapshot {
 public:
  DeltaSnapshot(Location location, delta::TableState state)
      : location_(std::move(location)), state_(std::move(state)) {}

  const Location& location() const { return location_; }
  const delta::TableState& state() const { return state_; }

  std::shared_ptr<const Schema> schema() const override;
  SnapshotSummary Describe() const override;
  std::string FileKey(size_t file) const override;
  int64_t FileRows(size_t file) const override { return At(file).num_records; }

  size_t size() const override { return state_.files->size(); }
  parquet::Matching matching() const override;
  std::shared_ptr<ObjectStore> store() const override { return location_.store; }
  ObjectInfo Locate(size_t file) const override;
  std::shared_ptr<const std::vector<Bounds>> FileBounds(const ColumnPath& path) const override;
  std::optional<Value> PartitionValue(size_t file, int field) const override;
  std::shared_ptr<const RowMask> Deleted(size_t file, uint64_t num_rows) const override;

 private:
  const delta::AddFile& At(size_t file) const { return *state_.files->at(file); }
  SnapshotSummary Summarize() const;
  double SampleRowsPerByte(size_t file) const;

  const Location location_;
  const delta::TableState state_;
  mutable std::mutex summary_mutex_;
  mutable std::optional<SnapshotSummary> summary_;
};

}  // namespace carbonlake
