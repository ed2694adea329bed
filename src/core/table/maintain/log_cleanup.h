#pragma once

#include <cstdint>
#include <vector>

#include "core/table/maintain/table_folder.h"

namespace carbonlake {

// Of the log's `files`, those that no version from `first_version` on needs, in an order of
// deletion that leaves the log readable at every step. A sidecar must also be no newer than
// `sidecar_cutoff_millis`, as its checkpoint may be yet to come. Throws if the checkpoint that is
// to stand in for them cannot be read.
std::vector<FolderFile> FindExpiredLogFiles(const Location& table,
                                            const std::vector<FolderFile>& files,
                                            int64_t first_version, int64_t sidecar_cutoff_millis);

}  // namespace carbonlake
