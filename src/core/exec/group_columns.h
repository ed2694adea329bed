#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/exec/evaluator.h"
#include "core/exec/group_table.h"

namespace carbonlake::exec {

// Lets expressions read some groups of a sealed table as rows. One thread uses it.
class GroupColumns final : public Columns {
 public:
  // All three outlive this. Row i is groups[i].
  GroupColumns(const AggregateSpec& spec, const GroupTable& table,
               std::span<const uint32_t> groups);

  ColumnReader& reader(int column) override { return *readers_[column]; }

 private:
  std::vector<std::unique_ptr<ColumnReader>> readers_;
};

}  // namespace carbonlake::exec
