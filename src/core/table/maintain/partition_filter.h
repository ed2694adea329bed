// The partitions that a user has named.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "core/base/value.h"
#include "core/table/delta_snapshot.h"

namespace carbonlake {

class PartitionFilter {
 public:
  // `json` is an object that gives values for some partition columns, or an array of such objects.
  // Throws kInvalidArgument for any other.
  PartitionFilter(std::string_view json, const delta::TableDefinition& table);

  // `snapshot` has the definition that the filter was made for.
  bool Matches(const DeltaSnapshot& snapshot, size_t file) const;

 private:
  std::vector<std::vector<std::pair<int, Value>>> choices_;  // Fields and their values.
};

}  // namespace carbonlake
