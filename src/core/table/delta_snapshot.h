#pragma once

#include <map>
#include <mutex>

#include "core/delta/positions.h"
#include "core/delta/table_state.h"
#include "core/store/location.h"
#include "core/table/snapshot.h"

namespace carbonlake {

// A version of a Delta table, native or foreign.
class DeltaSnapshot final : public Snapshot {
 public:
  // Rows to leave out besides those that the log deletes, by the index of their file.
  using Hidden = std::multimap<size_t, std::shared_ptr<const delta::Positions>>;

  struct Part {
    size_t file = 0;
    std::shared_ptr<const delta::Positions> hidden;  // May be null.
  };

  DeltaSnapshot(Location location, delta::TableState state, Hidden hidden = {})
      : location_(std::move(location)), state_(std::move(state)), hidden_(std::move(hidden)) {}

  const Location& location() const { return location_; }
  const delta::TableState& state() const { return state_; }
  const Hidden& hidden() const { return hidden_; }
  const delta::AddFile& At(size_t file) const { return *state_.files->at(file); }

  // The index of the file with the same path, whatever its deletion vector.
  std::optional<size_t> Find(const delta::AddFile& file) const;

  // The same in `other`, for each of our files.
  std::vector<std::optional<size_t>> MatchFiles(const DeltaSnapshot& other) const;

  // A file's physical rows, from its footer if the log does not say.
  uint64_t CountRows(size_t file) const;

  // What Deleted() gives, compressed. Never null.
  std::unique_ptr<delta::Positions> DeletedPositions(size_t file) const;

  // Some files, in ascending order, without some of their rows. Its indexes are those of `parts`.
  std::shared_ptr<const DeltaSnapshot> Subset(const std::vector<Part>& parts) const;

  std::shared_ptr<const Schema> schema() const override;
  SnapshotSummary Describe() const override;
  std::string FileKey(size_t file) const override;
  int64_t FileRows(size_t file) const override { return At(file).num_records; }

  size_t size() const override { return state_.files->size(); }
  parquet::Matching matching() const override;
  std::shared_ptr<ObjectStore> store() const override { return location_.store; }
  ObjectInfo Locate(size_t file) const override;
  std::shared_ptr<const std::vector<Bounds>> FileBounds(const ColumnPath& path) const override;
  std::optional<FileSortKeys> SortKeys(size_t file) const override;
  std::optional<Value> PartitionValue(size_t file, int field) const override;
  std::shared_ptr<const FileBuckets> Buckets() const override;
  std::shared_ptr<const RowMask> Deleted(size_t file, uint64_t num_rows) const override;
  void PrefetchDeleted(size_t file, StoreCounters* counters) const override;

 private:
  std::string_view table_id() const { return state_.definition->metadata.id; }
  SnapshotSummary Summarize() const;
  uint64_t CountFooterRows(size_t file) const;
  double SampleRowsPerByte(size_t file) const;

  const Location location_;
  const delta::TableState state_;
  const Hidden hidden_;
  mutable std::mutex masks_mutex_;
  mutable std::map<size_t, std::weak_ptr<const RowMask>> masks_;  // Of files with hidden rows.
  mutable std::shared_ptr<const RowMask> last_mask_;  // Rows are often fetched one by one.
  mutable std::once_flag buckets_once_;
  mutable std::shared_ptr<const FileBuckets> buckets_;
  mutable std::mutex summary_mutex_;
  mutable std::optional<SnapshotSummary> summary_;
};

}  // namespace carbonlake
