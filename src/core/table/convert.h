#pragma once

#include <cstdint>
#include <string>

#include "core/base/types.h"
#include "core/store/location.h"

namespace carbonlake {

// Gives a folder of Parquet files a Delta log, with statistics from their footers, and returns the
// number of files. Writes nothing else. `schema` is for a folder without files, and otherwise null.
int64_t ConvertToDelta(const Location& folder, const Schema* schema, const std::string& user_name);

}  // namespace carbonlake
