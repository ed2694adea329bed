// Which file a row may share with which others. Rows are sorted by their partition key before
// anything else, and files are cut wherever it changes, so only one is ever open.
//
// A partition key is a sort key: the row's bucket, if the table has buckets, and then its partition
// columns.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/cell.h"
#include "core/base/value.h"

namespace carbonlake {

// Fields are indexes into the table's schema.
struct PartitionOptions {
  std::vector<int> partition_columns;
  std::vector<int> bucket_columns;
  uint32_t num_buckets = 0;
};

// What all rows of a file have in common. The default is that of a table that is not partitioned.
struct Partition {
  struct Column {
    int field = 0;
    std::string physical_name;
    Value value;
    std::optional<std::string> text;  // As the log spells it. Nothing for NULL.
  };

  // Nothing unless `field` is a partition column.
  std::optional<Value> ValueOf(int field) const;

  std::vector<Column> columns;
  std::string folder;  // Relative to the table's location. Empty, or ends with a slash.
  std::vector<std::pair<std::string, std::string>> tags;
};

// Immutable and thread-safe.
class Partitioning {
 public:
  // Throws if the options do not suit the schema.
  Partitioning(const Schema& schema, PartitionOptions options);

  const PartitionOptions& options() const { return options_; }
  bool cuts_files() const { return !key_types_.empty(); }

  // Data files leave out the partition columns. These are the fields that remain, by their index
  // in the table's schema, and their schema.
  const std::vector<int>& stored_fields() const { return stored_fields_; }
  Schema StoredSchema() const;

  // Turns indexes of the table's schema into those of StoredSchema(), without partition columns.
  std::vector<int> ToStored(const std::vector<int>& fields) const;

  // Throws kInvalidArgument if the log cannot give back one of the row's partition values exactly.
  void CheckRow(const Cell* row) const {
    for (const int field : options_.partition_columns) CheckValue(schema_[field], row[field]);
  }

  // `key` is the partition key of a row that passed CheckRow().
  Partition Describe(std::string_view key) const;

 private:
  static void CheckValue(const Field& field, const Cell& value);

  const Schema schema_;
  const PartitionOptions options_;
  std::vector<int> stored_fields_;
  std::vector<Type> key_types_;
};

}  // namespace carbonlake
