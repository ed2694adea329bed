#include "core/table/convert.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/delta/commit.h"
#include "core/delta/log_segment.h"
#include "core/delta/paths.h"
#include "core/delta/stats.h"
#include "core/delta/uuid.h"
#include "core/delta/value_text.h"
#include "core/parquet/metadata.h"
#include "core/parquet/schema.h"
#include "core/store/overlap.h"
#include "core/table/parquet_snapshot.h"

namespace carbonlake {
namespace {

[[noreturn]] void AlreadyDelta(const Location& folder) {
  throw Error(ErrorCode::kAlreadyExists, Cat('"', folder.key, "\" is already a Delta table"));
}

// Gathers one file's statistics from its footer.
class FooterStats {
 public:
  FooterStats(const parquet::FileReader& reader, const Schema& schema, int64_t num_rows)
      : reader_(reader), schema_(schema), num_rows_(num_rows) {
    const parquet::FileSchema file(reader.metadata().schema);
    for (const parquet::RowGroup& group : reader.metadata().row_groups) {
      for (size_t leaf = 0; leaf < group.columns.size() && group.num_rows > 0; ++leaf) {
        const auto& chunk = group.columns[leaf].meta_data;
        if (chunk && file.leaves().at(leaf).counts_all_nulls()) CountNulls(*chunk, group.num_rows);
      }
    }
  }

  // Adds the scalar columns at or, through structs, below `path`.
  void Add(const ColumnPath& path, std::vector<std::string> names) {
    const Field& field = FieldAt(schema_, path);
    names.push_back(field.name);
    if (field.type.id < TypeId::kVariant) columns_.push_back(Gather(path, names, field.type));
    if (field.type.id != TypeId::kStruct) return;
    for (size_t i = 0; i < field.type.children.size(); ++i) {
      ColumnPath child = path;
      child.push_back(static_cast<int>(i));
      Add(child, names);
    }
  }

  std::string Format() const { return delta::FormatStats(schema_, num_rows_, columns_); }

 private:
  void CountNulls(const parquet::ColumnMetadata& chunk, int64_t chunk_rows) {
    std::optional<uint64_t>& total = null_counts_.emplace(chunk.path_in_schema, 0).first->second;
    const int64_t count = chunk.statistics ? chunk.statistics->null_count.value_or(-1) : -1;
    if (total && count >= 0 && count <= chunk_rows) {
      *total += count;
    } else {
      total.reset();
    }
  }

  delta::ColumnStats Gather(const ColumnPath& path, const std::vector<std::string>& names,
                            const Type& type) const {
    const auto column = reader_.Bind(schema_, path, type, parquet::Matching::kByName);
    if (!column || num_rows_ == 0) return {.path = path, .null_count = num_rows_};
    delta::ColumnStats stats{.path = path};
    if (const auto found = null_counts_.find(names); found != null_counts_.end()) {
      stats.null_count = found->second;
    }
    for (int group = 0; group < reader_.num_row_groups(); ++group) {
      const Bounds bounds = column->ChunkBounds(group);
      if (reader_.num_rows(group) == 0 || !bounds.may_have_value) continue;
      if (IsNull(bounds.min) || IsNull(bounds.max)) {
        return {.path = path, .null_count = stats.null_count};
      }
      stats.has_non_finite |= bounds.may_have_nan;
      if (IsNull(stats.min) || Compare(bounds.min, stats.min) < 0) stats.min = bounds.min;
      if (IsNull(stats.max) || Compare(bounds.max, stats.max) > 0) stats.max = bounds.max;
    }
    return stats;
  }

  const parquet::FileReader& reader_;
  const Schema& schema_;
  const int64_t num_rows_;
  std::map<std::vector<std::string>, std::optional<uint64_t>> null_counts_;
  std::vector<delta::ColumnStats> columns_;
};

std::optional<std::string> PartitionText(const std::optional<Value>& value, const Field& field,
                                         const std::string& key) {
  if (!value) {
    throw Error(
        ErrorCode::kInvalidArgument,
        Cat("file \"", key, "\" is not in a folder for partition column \"", field.name, '"'),
        "Every file of a Delta table has the same partition columns.");
  }
  if (IsNull(*value)) return std::nullopt;
  if (auto text = delta::FormatPartitionValue(*value, field.type)) return text;
  throw Error(ErrorCode::kUnsupported,
              Cat("a Delta log cannot hold the value of partition column \"", field.name,
                  "\" in \"", key, '"'));
}

delta::AddFile DescribeFile(const Location& folder, const ParquetSnapshot& snapshot, size_t index) {
  const Schema& schema = *snapshot.schema();
  const ObjectInfo object = snapshot.Locate(index);
  delta::AddFile file{.path = PercentEncode(object.key.substr(JoinKey(folder.key, "").size())),
                      .size_bytes = static_cast<int64_t>(object.size_bytes),
                      .modified_millis = object.modified_micros / 1000,
                      .num_records = snapshot.FileRows(index)};
  for (const HivePartition& partition : snapshot.partitions()) {
    const Field& field = schema[partition.field];
    file.partition_values.Add(field.name,
                              PartitionText(partition.values[index], field, object.key));
  }
  parquet::ReadCounters counters;
  const auto reader = parquet::FileReader::Open(folder.store, object, &counters);
  FooterStats stats(*reader, schema, file.num_records);
  for (int field = 0; field < std::ssize(schema); ++field) {
    if (!snapshot.PartitionValue(index, field)) stats.Add({field}, {});
  }
  file.stats = stats.Format();
  return file;
}

// We read some Parquet types as text. Other engines would look for strings, and find none.
void RefuseTypesReadAsText(const std::vector<Field>& fields, const std::string& prefix) {
  for (const Field& field : fields) {
    if (!field.pg_type.empty()) {
      throw Error(ErrorCode::kUnsupported, Cat("column \"", prefix, field.name, "\" has type ",
                                               field.pg_type, ", which Delta does not support"));
    }
    RefuseTypesReadAsText(field.type.children, Cat(prefix, field.name, '.'));
  }
}

void DescribeFiles(const Location& folder, ParquetListing listing, delta::Commit* commit) {
  const auto snapshot = ParquetSnapshot::Open(folder, std::move(listing));
  const Schema& schema = *snapshot->schema();
  RefuseTypesReadAsText(schema, "");
  delta::FormatSchema(schema);  // Refuses a column before the footers are read again.
  commit->schema = schema;
  for (const HivePartition& partition : snapshot->partitions()) {
    commit->partition_columns.push_back(schema[partition.field].name);
  }
  commit->adds.resize(snapshot->size());
  OverlapFor(snapshot->size(),
             [&](size_t i) { commit->adds[i] = DescribeFile(folder, *snapshot, i); });
}

}  // namespace

int64_t ConvertToDelta(const Location& folder, const Schema* schema, const std::string& user_name) {
  // An object store has no empty folders.
  const bool may_be_missing = folder.store->remote() && schema != nullptr;
  const bool exists = folder.store->Children(folder.key).has_value();
  if (!exists && !may_be_missing) {
    throw Error(ErrorCode::kNotFound, Cat("folder \"", folder.key, "\" does not exist"), "",
                "Only a whole folder can be converted, not a file or a glob.");
  }
  if (!delta::ListLog(*folder.store, folder.key).empty()) AlreadyDelta(folder);
  ParquetListing listing = exists ? ListParquet(folder) : ParquetListing();
  if (listing.objects.empty() && schema == nullptr) {
    throw Error(ErrorCode::kInvalidArgument, Cat("folder \"", folder.key, "\" has no Parquet file"),
                "", "Give the columns to convert an empty folder.");
  }
  if (!listing.objects.empty() && schema != nullptr) {
    throw Error(ErrorCode::kInvalidArgument,
                Cat("cannot give columns for folder \"", folder.key, "\", which has Parquet files"),
                "The files determine the columns.");
  }
  delta::Commit commit{.operation = "CONVERT",
                       .user_name = user_name,
                       .now_millis = delta::NowMillis(),
                       .table_id = delta::FormatUuid(delta::RandomUuidBytes())};
  if (schema != nullptr) {
    commit.schema = *schema;
  } else {
    DescribeFiles(folder, std::move(listing), &commit);
  }
  const std::string actions = delta::FormatCommit(folder.key, nullptr, commit);
  if (!folder.store->PutIfAbsent(delta::CommitKey(folder.key, 0), actions)) AlreadyDelta(folder);
  return std::ssize(commit.adds);
}

}  // namespace carbonlake
