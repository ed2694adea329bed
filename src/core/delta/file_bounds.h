// What the log says about the values in a data file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/value.h"
#include "core/delta/table_state.h"

namespace carbonlake::delta {

// The value of partition column `field` in `file`. Nothing if the log's text is not of its type.
std::optional<Value> ParsePartitionValue(const AddFile& file, const Field& field);

// Equal for the files of one partition, however their writers spelled its values.
std::string PartitionKey(const TableDefinition& table, const AddFile& file);

// Reads one scalar column's bounds from partition values or statistics. They are widened to allow
// for the ways in which writers round and cut them, and whatever cannot be read is unknown. The
// definition must outlive the reader. Not thread-safe.
class BoundsReader {
 public:
  BoundsReader(const TableDefinition& table, const ColumnPath& path);

  Bounds Read(const AddFile& file);

 private:
  Bounds ReadStats(const AddFile& file);
  Value ReadBound(const Json& json, bool upper) const;

  const Field& field_;
  const bool is_partition_;
  const bool may_be_widened_;
  std::vector<std::string> physical_path_;
  JsonParser parser_;
};

}  // namespace carbonlake::delta
