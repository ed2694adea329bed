// Chooses the groups that a query returns.
#pragma once

#include "core/exec/grouper.h"

namespace carbonlake::exec {

// Keeps the groups that pass `spec.having`.
void KeepPassingGroups(const AggregateSpec& spec, GroupList* list);

// Keeps, in no order, the groups that fewer than `spec.limit` others precede in `spec.order`, ties
// included. Keeps all if there is no order.
void KeepTopGroups(const AggregateSpec& spec, GroupList* list);

}  // namespace carbonlake::exec
