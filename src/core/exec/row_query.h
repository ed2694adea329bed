#pragma once

#include <memory>

#include "core/exec/query.h"

namespace carbonlake::exec {

// Output i is the scan's column i, which is read only if it is asked for. The output after the last
// column is the rows' ids.
std::unique_ptr<Query> MakeRowQuery(ScanSpec spec);

}  // namespace carbonlake::exec
