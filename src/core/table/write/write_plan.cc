#include "core/table/write/write_plan.h"

#include "core/base/error.h"
#include "core/index/bucket.h"

namespace carbonlake {
namespace {

void CheckScalarFields(const Schema& schema, std::span<const int> fields, std::string_view verb) {
  for (const int field : fields) {
    if (field < 0 || static_cast<size_t>(field) >= schema.size()) {
      throw Error(ErrorCode::kInvalidArgument,
                  Cat("cannot ", verb, " column ", field, ", which does not exist"));
    }
    if (schema[field].type.nested()) {
      throw Error(ErrorCode::kUnsupported, Cat("cannot ", verb, " column \"", schema[field].name,
                                               "\" of type ", schema[field].type.ToString()));
    }
  }
}

}  // namespace

WritePlan::WritePlan(const Schema& table_schema, WriteOptions write_options)
    : options(std::move(write_options)),
      partitioning(table_schema, options.partitions),
      schema(std::make_shared<parquet::WrittenSchema>(partitioning.StoredSchema())),
      layout(table_schema) {
  if (options.blocklet_rows == 0 || options.file_size_bytes == 0) {
    throw Error(ErrorCode::kInvalidArgument, "blocklet_rows and file_size must be positive");
  }
  CheckScalarFields(table_schema, options.sort_columns, "sort on");
  CheckScalarFields(table_schema, options.index_columns, "index");
  for (const std::vector<int>& group : options.column_groups) {
    CheckScalarFields(table_schema, group, "group");
  }
  options.index_columns = partitioning.ToStored(options.index_columns);
  for (std::vector<int>& group : options.column_groups) group = partitioning.ToStored(group);
  std::erase_if(options.column_groups, [](const auto& group) { return group.empty(); });
  if (options.sort_scope == SortScope::kNone) options.sort_columns.clear();
  options.sort_columns = partitioning.ToStored(options.sort_columns);
  if (options.sort_columns.empty()) options.sort_scope = SortScope::kNone;
  // Only a global sort brings all of a partition's rows together.
  if (partitioning.cuts_files()) options.sort_scope = SortScope::kGlobal;
  key_fields = options.partitions.partition_columns;
  for (const int field : options.sort_columns) {
    key_fields.push_back(partitioning.stored_fields()[field]);
  }
}

void WritePlan::StartKey(const char* record, KeyBuilder* key) const {
  key->Clear();
  if (options.partitions.num_buckets == 0) return;
  layout.AddToKey(record, options.partitions.bucket_columns, key);
  const int64_t bucket = BucketOfKey(key->key(), options.partitions.num_buckets);
  key->Clear();
  key->Add(bucket);
}

void WritePlan::MakePartitionKey(const char* record, KeyBuilder* key) const {
  StartKey(record, key);
  layout.AddToKey(record, options.partitions.partition_columns, key);
}

void WritePlan::MakeKey(const char* record, KeyBuilder* key) const {
  StartKey(record, key);
  layout.AddToKey(record, key_fields, key);
}

}  // namespace carbonlake
