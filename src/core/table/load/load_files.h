// Finds the files of a load, and tells their format.
#pragma once

#include <optional>
#include <vector>

#include "core/store/location.h"

namespace carbonlake {

// In the order of cl_load_format.
enum class LoadFormat { kCsv, kParquet };

struct LoadFiles {
  LoadFormat format = LoadFormat::kCsv;
  std::vector<ObjectInfo> objects;  // In key order. For CSV only: a snapshot lists Parquet.
};

// A file that is named, alone or by a glob with an extension, is taken whatever it is called. Of a
// folder's files, those with another format's extension are left out, with a warning. Throws if
// nothing remains, or if there are both formats and `format` does not choose.
LoadFiles FindLoadFiles(const Location& location, std::optional<LoadFormat> format);

}  // namespace carbonlake
