#pragma once

#include "core/table/hive_partitions.h"
#include "core/table/parquet_listing.h"
#include "core/table/snapshot.h"

namespace carbonlake {

// Plain Parquet files as one table, with the union of their columns and their folders' partitions.
class ParquetSnapshot final : public Snapshot {
 public:
  // Cached: reads the footers of only those files that are new or changed since the last call.
  static std::shared_ptr<const ParquetSnapshot> Open(const Location& location,
                                                     ParquetListing listing);

  const std::vector<HivePartition>& partitions() const { return partitions_; }

  std::shared_ptr<const Schema> schema() const override { return schema_; }
  SnapshotSummary Describe() const override { return summary_; }
  const std::string& location_key() const { return location_key_; }
  std::string FileKey(size_t file) const override { return listing_.objects.at(file).key; }
  int64_t FileRows(size_t file) const override { return footers_.at(file).num_rows; }

  size_t size() const override { return listing_.objects.size(); }
  parquet::Matching matching() const override { return parquet::Matching::kByName; }
  std::shared_ptr<ObjectStore> store() const override { return store_; }
  ObjectInfo Locate(size_t file) const override;
  std::shared_ptr<const std::vector<Bounds>> FileBounds(const ColumnPath& path) const override;
  std::optional<Value> PartitionValue(size_t file, int field) const override;
  std::shared_ptr<const RowMask> Deleted(size_t, uint64_t) const override { return nullptr; }

 private:
  // What we keep of a file's footer.
  struct Footer {
    std::shared_ptr<const Schema> schema;  // Mostly shared with the neighbouring files.
    int64_t num_rows = 0;
  };

  ParquetSnapshot(const Location& location, ParquetListing listing,
                  const ParquetSnapshot* previous);

  void ReadFooters(const ParquetSnapshot* previous);
  const Footer* FindFooter(const ObjectInfo& object) const;
  bool Lists(const ParquetListing& listing) const;
  size_t MemoryBytes() const;

  const std::shared_ptr<ObjectStore> store_;
  const std::string location_key_;
  const ParquetListing listing_;
  std::vector<Footer> footers_;
  std::shared_ptr<const Schema> schema_;
  std::vector<HivePartition> partitions_;
  std::vector<std::shared_ptr<const std::vector<Bounds>>> partition_bounds_;
  SnapshotSummary summary_;
};

}  // namespace carbonlake
