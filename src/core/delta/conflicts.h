// Delta's rules for whether a change still fits after commits that it did not see.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "core/delta/file_bounds.h"
#include "core/delta/table_state.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// Throws kConflict. `cause` is a sentence.
[[noreturn]] void ThrowConflict(std::string_view table_key, std::string cause);

// Throws kConflict unless rows that were written for `base` suit `newest`: it is the same table,
// with the same columns, partitioning and constraints.
void CheckSameDefinition(const TableState& base, const TableState& newest,
                         std::string_view table_key);

// The rows on which a change depends.
class ReadSet {
 public:
  explicit ReadSet(std::shared_ptr<const TableDefinition> table) : table_(std::move(table)) {}

  // Every row, and the absence of any other.
  void AddTable() { whole_table_ = true; }

  // The rows of a file's partition. Blind appends count as coming after the change.
  void AddPartition(const AddFile& file) { partitions_.insert(PartitionKey(*table_, file)); }

  // Throws kConflict if a commit from `first` to `last` changed them, or is gone from the log.
  void Check(const Location& table, int64_t first, int64_t last) const;

 private:
  bool IsChangedBy(std::string_view actions, std::string_view key) const;

  std::shared_ptr<const TableDefinition> table_;
  bool whole_table_ = false;
  std::set<std::string> partitions_;
};

}  // namespace carbonlake::delta
