// Partition columns from folders named key=value.
#pragma once

#include <optional>
#include <vector>

#include "core/base/value.h"
#include "core/table/parquet_listing.h"

namespace carbonlake {

struct HivePartition {
  int field = 0;  // In the table's schema.
  // For each file, its value; or nothing if its path does not name the column.
  std::vector<std::optional<Value>> values;
};

// Finds the partition columns of a listing, and appends them to `schema`, which has the files'
// columns. One that the files hold too keeps their type. Any other gets the first of integer, long,
// date, timestamp and string that holds all its values without changing their meaning.
std::vector<HivePartition> FindHivePartitions(const ParquetListing& listing, Schema* schema);

}  // namespace carbonlake
