#include "core/table/parquet_snapshot.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/store/overlap.h"
#include "core/table/cache_slot.h"
#include "core/table/schema_union.h"

namespace carbonlake {
namespace {

size_t SchemaBytes(const Schema& schema) {
  size_t bytes = 0;
  for (const Field& field : schema) {
    bytes += sizeof(Field) + 2 * field.name.size() + SchemaBytes(field.type.children);
  }
  return bytes;
}

}  // namespace

std::shared_ptr<const ParquetSnapshot> ParquetSnapshot::Open(const Location& location,
                                                             ParquetListing listing) {
  const CacheSlot<ParquetSnapshot> slot(Cat("parquet-table:", location.key));
  auto previous = slot.Get();
  if (previous && previous->Lists(listing)) return previous;
  std::shared_ptr<const ParquetSnapshot> snapshot(
      new ParquetSnapshot(location, std::move(listing), previous.get()));
  slot.Set(snapshot, snapshot->MemoryBytes());
  return snapshot;
}

ParquetSnapshot::ParquetSnapshot(const Location& location, ParquetListing listing,
                                 const ParquetSnapshot* previous)
    : store_(location.store), location_key_(location.key), listing_(std::move(listing)) {
  ReadFooters(previous);
  SchemaUnion columns;
  for (size_t file = 0; file < size(); ++file) {
    const ObjectInfo& object = listing_.objects[file];
    if (file == 0 || footers_[file].schema != footers_[file - 1].schema) {
      CheckCancel();
      columns.Add(*footers_[file].schema, object.key);
    }
    summary_.num_rows = SaturatingAdd(summary_.num_rows, footers_[file].num_rows);
    summary_.size_bytes = SaturatingAdd(summary_.size_bytes, object.size_bytes);
  }
  Schema schema = std::move(columns).Finish();
  partitions_ = FindHivePartitions(listing_, &schema);
  schema_ = std::make_shared<const Schema>(std::move(schema));
  for (const HivePartition& partition : partitions_) {
    auto bounds = std::make_shared<std::vector<Bounds>>();
    bounds->reserve(size());
    for (const std::optional<Value>& value : partition.values) {
      bounds->push_back(value ? Bounds::Exactly(*value) : Bounds());
    }
    partition_bounds_.push_back(std::move(bounds));
  }
}

void ParquetSnapshot::ReadFooters(const ParquetSnapshot* previous) {
  footers_.resize(size());
  std::mutex mutex;
  std::shared_ptr<const Schema> latest;
  OverlapFor(size(), [&](size_t file) {
    const ObjectInfo& object = listing_.objects[file];
    Footer& footer = footers_[file];
    if (const Footer* known = previous != nullptr ? previous->FindFooter(object) : nullptr) {
      footer = *known;
      return;
    }
    parquet::ReadCounters counters;
    const auto reader = parquet::FileReader::Open(store_, object, &counters);
    for (int group = 0; group < reader->num_row_groups(); ++group) {
      footer.num_rows += reader->num_rows(group);
    }
    Schema schema = SchemaUnion::ColumnsOf(*reader);
    std::lock_guard lock(mutex);
    if (!latest || *latest != schema) latest = std::make_shared<const Schema>(std::move(schema));
    footer.schema = latest;
  });
}

const ParquetSnapshot::Footer* ParquetSnapshot::FindFooter(const ObjectInfo& object) const {
  const std::vector<ObjectInfo>& objects = listing_.objects;
  const auto found =
      std::lower_bound(objects.begin(), objects.end(), object,
                       [](const ObjectInfo& a, const ObjectInfo& b) { return a.key < b.key; });
  const bool same =
      found != objects.end() && found->key == object.key && found->version == object.version;
  return same ? &footers_[found - objects.begin()] : nullptr;
}

bool ParquetSnapshot::Lists(const ParquetListing& listing) const {
  const auto same = [](const ObjectInfo& a, const ObjectInfo& b) {
    return a.key == b.key && a.version == b.version;
  };
  return listing.root == listing_.root &&
         std::equal(listing.objects.begin(), listing.objects.end(), listing_.objects.begin(),
                    listing_.objects.end(), same);
}

size_t ParquetSnapshot::MemoryBytes() const {
  const size_t bytes_per_file =
      sizeof(ObjectInfo) + sizeof(Footer) +
      partitions_.size() * (sizeof(std::optional<Value>) + sizeof(Bounds));
  size_t bytes = SchemaBytes(*schema_) + size() * bytes_per_file;
  for (size_t file = 0; file < size(); ++file) {
    bytes += listing_.objects[file].key.size() + listing_.objects[file].version.size();
    if (file == 0 || footers_[file].schema != footers_[file - 1].schema) {
      bytes += SchemaBytes(*footers_[file].schema);
    }
  }
  return bytes;
}

ObjectInfo ParquetSnapshot::Locate(size_t file) const {
  const ObjectInfo& listed = listing_.objects.at(file);
  if (store_->remote()) return listed;  // Each read insists on the listed version.
  std::optional<ObjectInfo> object = store_->Stat(listed.key);
  if (!object) throw Error(ErrorCode::kNotFound, Cat("data file \"", listed.key, "\" is missing"));
  if (object->size_bytes != listed.size_bytes ||
      object->modified_micros != listed.modified_micros) {
    throw Error(ErrorCode::kConflict, Cat("data file \"", listed.key, "\" changed while in use"),
                "", "Run the transaction again.");
  }
  return std::move(*object);
}

// Other columns are left to the scan, which has the footers.
std::shared_ptr<const std::vector<Bounds>> ParquetSnapshot::FileBounds(
    const ColumnPath& path) const {
  for (size_t i = 0; i < partitions_.size(); ++i) {
    if (path.size() == 1 && partitions_[i].field == path[0]) return partition_bounds_[i];
  }
  return nullptr;
}

std::optional<Value> ParquetSnapshot::PartitionValue(size_t file, int field) const {
  for (const HivePartition& partition : partitions_) {
    if (partition.field == field) return partition.values.at(file);
  }
  return std::nullopt;
}

}  // namespace carbonlake
