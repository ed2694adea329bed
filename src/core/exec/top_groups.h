#pragma once

#include <vector>

#include "core/exec/group_table.h"

namespace carbonlake::exec {

// The groups of a sealed table that fewer than `spec.limit` others precede in `spec.order`, ties
// included, in no order. All of them if there is no limit.
std::vector<uint32_t> TopGroups(const AggregateSpec& spec, GroupTable& table);

}  // namespace carbonlake::exec
