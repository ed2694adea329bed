#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "core/delta/commit.h"

namespace carbonlake::delta {

using Metrics = std::vector<std::pair<std::string_view, int64_t>>;

// What a commit did, under the names that Spark gives its operation's metrics.
Metrics OperationMetrics(const Commit& commit);

}  // namespace carbonlake::delta
