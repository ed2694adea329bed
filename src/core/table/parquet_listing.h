// Finds plain Parquet files.
#pragma once

#include <string>
#include <vector>

#include "core/store/location.h"

namespace carbonlake {

struct ParquetListing {
  // The folder below which key=value names are partitions. Every object's key starts with it.
  std::string root;
  std::vector<ObjectInfo> objects;  // In key order.
};

// The files that a file name, a folder or a glob stands for. A name that exists is never taken for
// a glob. Only a folder can have no files: a missing path, or a glob without a match, is an error.
ParquetListing ListParquet(const Location& location);

// The same for files of any kind.
ParquetListing ListFiles(const Location& location);

// The entries of a folder that are tables: Delta tables, folders that hold Parquet files, and
// Parquet files. In name order.
std::vector<std::string> ListTables(const Location& folder);

}  // namespace carbonlake
