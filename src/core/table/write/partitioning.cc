#include "core/table/write/partitioning.h"

#include <algorithm>
#include <cmath>

#include "core/base/calendar.h"
#include "core/base/error.h"
#include "core/delta/utf8.h"
#include "core/delta/value_text.h"
#include "core/index/bucket.h"
#include "core/index/sort_key.h"

namespace carbonlake {
namespace {

// Readers take partition values from the log, and file names are unique, so a folder's name may be
// cut short. These keep it within what file systems and object stores allow.
constexpr size_t kMaxNameBytes = 100;
constexpr size_t kMaxFolderBytes = 512;

constexpr std::string_view kNullFolderValue = "__HIVE_DEFAULT_PARTITION__";

void CheckColumns(const Schema& schema, const std::vector<int>& fields, std::string_view verb) {
  for (const int field : fields) {
    if (field < 0 || static_cast<size_t>(field) >= schema.size()) {
      throw Error(ErrorCode::kInvalidArgument,
                  Cat("cannot ", verb, " by column ", field, ", which does not exist"));
    }
    const Field& column = schema[field];
    if (column.type.id > TypeId::kBinary) {
      throw Error(ErrorCode::kUnsupported, Cat("cannot ", verb, " by column \"", column.name,
                                               "\" of type ", column.type.ToString()));
    }
  }
}

// Escapes as Hive does, and more: only letters, digits and "-_." stay as they are.
void AppendName(std::string_view text, std::string* out) {
  static constexpr std::string_view kHex = "0123456789ABCDEF";
  const size_t end = out->size() + kMaxNameBytes;
  for (const char letter : text) {
    if (out->size() >= end) break;
    if ((letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
        (letter >= 'A' && letter <= 'Z') || letter == '-' || letter == '_' || letter == '.') {
      *out += letter;
    } else {
      const auto byte = static_cast<unsigned char>(letter);
      *out += {'%', kHex[byte >> 4], kHex[byte & 15]};
    }
  }
}

// No name is "." or "..", since each has an equals sign.
std::string FolderOf(const std::vector<Partition::Column>& columns) {
  std::string folder;
  for (const Partition::Column& column : columns) {
    if (folder.size() >= kMaxFolderBytes) break;
    AppendName(column.physical_name, &folder);
    folder += '=';
    AppendName(column.text ? std::string_view(*column.text) : kNullFolderValue, &folder);
    folder += '/';
  }
  return folder;
}

bool HasFourDigitYear(int64_t days) {
  static const int64_t kFirst = DaysFromCivil({1, 1, 1});
  static const int64_t kLast = DaysFromCivil({9999, 12, 31});
  return days >= kFirst && days <= kLast;
}

[[noreturn]] void RefuseValue(const Field& field, std::string_view what, std::string detail) {
  throw Error(ErrorCode::kInvalidArgument,
              Cat("cannot store ", what, " in partition column \"", field.name, '"'),
              std::move(detail));
}

}  // namespace

std::optional<Value> Partition::ValueOf(int field) const {
  for (const Column& column : columns) {
    if (column.field == field) return column.value;
  }
  return std::nullopt;
}

Partitioning::Partitioning(const Schema& schema, PartitionOptions options)
    : schema_(schema), options_(std::move(options)) {
  const std::vector<int>& partition_columns = options_.partition_columns;
  CheckColumns(schema, partition_columns, "partition");
  CheckColumns(schema, options_.bucket_columns, "bucket");
  if (options_.bucket_columns.empty() != (options_.num_buckets == 0) ||
      options_.num_buckets > kMaxBuckets) {
    throw Error(ErrorCode::kInvalidArgument,
                Cat("bucketing needs columns, and from 1 to ", kMaxBuckets, " buckets"));
  }
  for (int field = 0; field < static_cast<int>(schema.size()); ++field) {
    if (std::ranges::count(partition_columns, field) == 0) stored_fields_.push_back(field);
  }
  if (stored_fields_.empty() && !schema.empty()) {
    throw Error(ErrorCode::kUnsupported, "cannot partition a table by all of its columns",
                "Data files leave out partition columns, and need at least one other.");
  }
  if (options_.num_buckets > 0) key_types_.push_back(Type::Of(TypeId::kInt64));
  for (const int field : partition_columns) key_types_.push_back(schema[field].type);
}

Schema Partitioning::StoredSchema() const {
  Schema stored;
  for (const int field : stored_fields_) stored.push_back(schema_[field]);
  return stored;
}

std::vector<int> Partitioning::ToStored(const std::vector<int>& fields) const {
  std::vector<int> stored;
  for (const int field : fields) {
    const auto found = std::ranges::find(stored_fields_, field);
    if (found != stored_fields_.end()) {
      stored.push_back(static_cast<int>(found - stored_fields_.begin()));
    }
  }
  return stored;
}

void Partitioning::CheckValue(const Field& field, const Cell& value) {
  if (value.is_null) return;
  const TypeId id = field.type.id;
  if (field.type.kind() == Kind::kBytes) {
    if (value.bytes.size == 0) {
      RefuseValue(field, "an empty string", "Delta reads an empty partition value as NULL.");
    }
    const std::string_view text(value.bytes.data, value.bytes.size);
    if (!delta::IsValidUtf8(text) || text.find('\0') != std::string_view::npos) {
      RefuseValue(field, "a zero byte or invalid UTF-8", "Delta keeps partition values as text.");
    }
  } else if (field.type.floating()) {
    if (value.real == 0 && std::signbit(value.real)) {
      RefuseValue(field, "negative zero", "It would share a partition with zero.");
    }
  } else if (id == TypeId::kDate || id == TypeId::kTimestamp || id == TypeId::kTimestampNtz) {
    if (!HasFourDigitYear(id == TypeId::kDate ? value.int64
                                              : FloorDiv(value.int64, kMicrosPerDay))) {
      RefuseValue(field, "a year outside 1 to 9999", "Engines spell such years in different ways.");
    }
  }
}

Partition Partitioning::Describe(std::string_view key) const {
  std::optional<std::vector<Value>> values = DecodeKey(key, key_types_);
  if (!values || values->size() != key_types_.size()) {
    throw Error(ErrorCode::kInternal, "malformed partition key");
  }
  Partition partition;
  auto next = values->begin();
  if (options_.num_buckets > 0) {
    const auto bucket = static_cast<int64_t>(std::get<Int128>(*next++));
    partition.tags.emplace_back(kBucketColumnsTag,
                                FormatBucketColumns(schema_, options_.bucket_columns));
    partition.tags.emplace_back(kNumBucketsTag, Cat(options_.num_buckets));
    partition.tags.emplace_back(kBucketTag, Cat(bucket));
  }
  for (const int field : options_.partition_columns) {
    Partition::Column column{field, schema_[field].physical_name, std::move(*next++)};
    if (!IsNull(column.value)) {
      column.text = delta::FormatPartitionValue(column.value, schema_[field].type);
      if (!column.text) throw Error(ErrorCode::kInternal, "a partition value has no text");
    }
    partition.columns.push_back(std::move(column));
  }
  partition.folder = FolderOf(partition.columns);
  return partition;
}

}  // namespace carbonlake
