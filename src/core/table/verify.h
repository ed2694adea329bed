// Looks for damage in a table's data files.
#pragma once

#include <string>
#include <vector>

#include "core/exec/source.h"

namespace carbonlake {

struct FileFaults {
  std::string path;  // Empty if it cannot be told.
  std::vector<std::string> faults;
};

// Reads all that a query could, and checks it against its checksums, the log and the rest of the
// file. Pages that are cached are not read again. Uses up the queue of warnings, so no query may
// run meanwhile.
FileFaults VerifyFile(const Schema& schema, const FileSet& set, size_t number);

}  // namespace carbonlake
